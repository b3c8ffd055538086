"""Points that each have their own scale, against a C++ loop over LHAPDF. Loading counts on both sides.

Needs a C++ compiler, and LHAPDF's headers and library in the prefix of this Python.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import fastest, in_fresh_process, report

SET = "NNPDF30_nlo_as_0118"
POINTS = 1_000_000
LOOP = """#include <LHAPDF/LHAPDF.h>
#include <fstream>
int main(int, char** arguments) {
    const size_t n = std::stoul(arguments[3]);
    std::vector<double> points(3 * n);
    std::ifstream(arguments[2], std::ios::binary).read((char*)points.data(), 24 * n);
    auto members = LHAPDF::mkPDFs(arguments[1]);
    std::vector<double> values(members.size() * n);
    for (size_t k = 0; k < members.size(); k++)
        for (size_t i = 0; i < n; i++)
            values[k * n + i] = members[k]->xfxQ(int(points[i]), points[n + i], points[2 * n + i]);
    return values.back() != values.back();
}"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        points, source, program = (Path(scratch, name) for name in ("points", "loop.cpp", "loop"))
        rng = np.random.default_rng(0)
        codes = rng.choice([21, 1, 2, 3, -1, -2, -3], POINTS)
        np.array([codes, 10 ** rng.uniform(-5, -0.1, POINTS), 10 ** rng.uniform(0.5, 3.5, POINTS)]).tofile(points)
        source.write_text(LOOP)
        prefix = sys.base_prefix
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lLHAPDF"]
        subprocess.run(["c++", "-O2", source, "-o", program, *flags], check=True)
        theirs = fastest(
            lambda: subprocess.run([program, SET, points, str(POINTS)], check=True, capture_output=True), 2
        )
        setup = (
            f"import numpy as np; from partonlab.api import API; points = np.fromfile({str(points)!r}).reshape(3, -1)"
        )
        ours, *_ = in_fresh_process(setup, f"API.pdf(pdf={SET!r}).xfxQ(*points)", 2)
        report(f"A million points × 101 members ({ours:.1f} s against {theirs:.1f} s)", theirs / ours, 5, unit="×")
