"""Figures of several actions as one."""

from collections.abc import Iterator
from dataclasses import replace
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


def subplots(enclosed: list[Any], panels: bool | int) -> list[Any]:
    """The figures of all the tags between {@subplots@} and {@endsubplots@}, as the panels of one.

    `panels` may give the number of columns, and the tag's `figure_name` names the file. Any result that cannot be a
    panel, such as a table, follows the figure.
    """
    results = list(_flattened(enclosed))
    figures = [result for result in results if isinstance(result, Single)]
    if len({figure.name for figure in figures}) < len(figures):  # the CSV file tells panels apart by their names
        figures = [replace(figure, name=f"{n} {figure.name}".strip()) for n, figure in enumerate(figures, 1)]
    columns = None if isinstance(panels, bool) else panels
    pages = [figures[start : start + MOST_PANELS] for start in range(0, len(figures), MOST_PANELS)]
    others = [result for result in results if not isinstance(result, Single)]
    return [*(as_panels(page, columns=columns) for page in pages), *others]
