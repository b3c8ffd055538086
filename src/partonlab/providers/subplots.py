"""Figures of several actions as one."""

from collections.abc import Iterator
from typing import Any

from partonlab.plots.description import Panels, Single
from partonlab.plots.options import MOST_PANELS, as_panels


def _flattened(result: Any) -> Iterator[Any]:
    if isinstance(result, list):
        for item in result:
            yield from _flattened(item)
    elif isinstance(result, Panels):
        yield from result.parts
    else:
        yield result


def subplots(enclosed: list[Any], panels: bool | int, figure_name: str = "") -> list[Any]:
    """The figures of all the tags between {@subplots@} and {@endsubplots@}, as the panels of one.

    `panels` may give the number of columns, and `figure_name` ends the name of the file. Any result that cannot be a
    panel, such as a table, follows the figure.
    """
    results = list(_flattened(enclosed))
    figures = [result for result in results if isinstance(result, Single)]
    columns = None if isinstance(panels, bool) else panels
    pages = [figures[start : start + MOST_PANELS] for start in range(0, len(figures), MOST_PANELS)]
    others = [result for result in results if not isinstance(result, Single)]
    return [*(as_panels(page, figure_name, columns) for page in pages), *others]
