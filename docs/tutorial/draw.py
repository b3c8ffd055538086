"""Draw the tutorial's figures from its own runcards. Each image comes from the last runcard above it."""

import re
import shutil
import tempfile
from pathlib import Path

from partonlab.cli import main

HERE = Path(__file__).parent
RUNCARD_OR_IMAGE = re.compile(r"```yaml\n(.*?)```|\]\(tutorial/(\w+\.png)\)", re.DOTALL)


def draw(folder: Path) -> None:
    """Run each runcard in `folder`, and keep the figures that the page shows."""
    for runcard, name in RUNCARD_OR_IMAGE.findall(HERE.with_suffix(".md").read_text(encoding="utf-8")):
        if runcard:
            (folder / "card.yaml").write_text(runcard, encoding="utf-8")
            if main([str(folder / "card.yaml"), "-o", str(folder / "output"), "--formats", "png", "--jobs", "1"]):
                raise SystemExit("A runcard of the tutorial failed.")
        else:
            shutil.copyfile(folder / "output" / "figures" / name, HERE / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(Path(scratch))
