"""All members of a set on PineAPPL grids, loading included, against `Grid.convolve` driven by LHAPDF."""

from harness import data_folder, in_fresh_process, report

SET = "JAM21PDF_proton_nlo"
OURS = f"API.prediction_values(pdf='{SET}', observable=path, extrapolate=True)"
THEIRS = f"""grid = pineappl.grid.Grid.read(path)
[grid.convolve(grid.convolutions[:1], [pdf.xfxQ2], pdf.alphasQ2) for pdf in lhapdf.mkPDFs('{SET}')]"""

if __name__ == "__main__":
    for name in ("ATLAS_TTB_13TEV_TOT", "ATLAS_WP_7TEV"):
        path = f"path = '{data_folder()}/grids/{name}.pineappl.lz4'"
        ours = in_fresh_process(f"{path}; from partonlab.api import API", OURS)[0]
        theirs = in_fresh_process(f"{path}; import lhapdf, pineappl; lhapdf.setVerbosity(0)", THEIRS, 1)[0]
        report(f"{name} ({ours:.2f} s): faster than convolve ({theirs:.1f} s)", theirs / ours, 5, unit="×")
