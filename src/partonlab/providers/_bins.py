"""How the bins of an observable show in a table on the page."""

from partonlab.bins import PART, Bins
from partonlab.report.columns import Label


def bin_labels(bins: Bins) -> list[Label]:
    """For the columns of `bins.index()`: the number, and then each variable's range in one cell."""
    if bins.edges is None:  # points on a curve need no numbers
        return [Label(name, bins.x_label) for name in bins.columns]
    labels = [Label("bin", "Bin")]
    if PART in bins.columns:
        labels.append(Label(PART, "Part"))
    for dimension in bins.dimensions:
        if len(bins) == 1:  # a total's limits are mostly placeholders
            break
        if dimension.name in bins.columns:
            labels.append(Label(dimension.name, dimension.label, digits=6))
        else:
            labels.append(Label(f"{dimension.name}_low", dimension.label, upto=f"{dimension.name}_high", digits=6))
    if not bins.dimensions:
        labels += [Label(name, name.capitalize()) for name in bins.columns if name != PART]
    return labels
