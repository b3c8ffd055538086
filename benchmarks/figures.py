"""The time that one figure of three bands takes, which is most of the time of most reports."""

import numpy as np
from harness import fastest, report

from partonlab.plots.colours import Palette
from partonlab.plots.description import Plot
from partonlab.plots.figures import render
from partonlab.plots.options import as_panels
from partonlab.plots.series import error_band
from partonlab.plots.styles import default_style

X = np.geomspace(1e-5, 0.9, 100)


def figure(flavour):
    bands = (error_band(f"Set {n} (68% c.l.)", X, np.sin(np.log(X) + n), 0.3 + 0 * X, n, dash=n) for n in range(3))
    return Plot(flavour, f"${flavour}$ at 1.7 GeV", "", "$x$", f"$x{flavour}(x)$", tuple(bands), "log")


def milliseconds_each(descriptions, formats):
    styles = (default_style(),)
    seconds = fastest(lambda: [render(each, "", styles, formats, Palette()) for each in descriptions])
    return 1000 * seconds / len(descriptions)


if __name__ == "__main__":
    figures = [figure(flavour) for flavour in "gudscb"]
    report("a figure as PNG", milliseconds_each(figures, ["png"]), unit="ms")
    report("a figure as PNG and PDF", milliseconds_each(figures, ["png", "pdf"]), unit="ms")
    report("six panels as PNG and PDF", milliseconds_each([as_panels(figures)], ["png", "pdf"]), unit="ms")
