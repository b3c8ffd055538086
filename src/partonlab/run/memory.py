"""What one process keeps from one run of a report to the next, for `--watch`. Nothing goes to disk."""

import io
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from partonlab.engine.graph import Task, is_shipped
from partonlab.engine.scheduling import Drawing
from partonlab.files import sha256
from partonlab.plots.options import FigureOptions


def _key(work: Any, keys: Mapping[Task, str], is_plain_data: bool = False) -> str:
    """A checksum of all that a worker would be sent to do some work, and so of all that its result depends on."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            if isinstance(value, FigureOptions):  # colours matter only once a figure is drawn
                return repr(replace(value, colours={}))
            return keys[value] if isinstance(value, Task) else None

    file = io.BytesIO()
    pickler = Pickler(file)
    pickler.fast = is_plain_data  # so that it does not matter which of its equal parts are one object
    pickler.dump(work)
    return sha256(file.getvalue())


class Memory:
    """The results and the drawn figures of the last run."""

    def __init__(self) -> None:
        self.run = uuid.uuid4().hex  # derived sets are made once for each such name
        self._keys: dict[Task, str] = {}
        self._results: dict[str, Any] = {}
        self._figures: dict[str, Any] = {}
        self._wanted: set[str] = set()
        self._searchers: set[str] = set()

    def note_search(self, task: Task | None) -> None:
        """A search is recorded by the task that first needs it, or by the checks, and is not made again."""
        self._searchers.add(self._keys[task] if task else "")

    def recall(self, tasks: Sequence[Task]) -> dict[Task, Any] | None:
        """The results that are known. None if the record of a search would be lost: the run needs a new memory."""
        self._keys = {}
        for task in tasks:  # each comes after those that it needs
            # A user's provider may read anything, so it is always run again.
            is_pure = is_shipped(task.function)
            self._keys[task] = _key((task.function, task.arguments), self._keys) if is_pure else uuid.uuid4().hex
        self._results = {key: self._results[key] for key in self._keys.values() if key in self._results}
        self._figures = {key: figure for key, figure in self._figures.items() if key in self._wanted}
        self._wanted = set()
        if not self._searchers <= self._results.keys():
            return None
        return {task: self._results[key] for task, key in self._keys.items() if key in self._results}

    def keep(self, task: Task, result: Any) -> None:
        self._results[self._keys[task]] = result

    def still_to_draw(self, drawings: Iterable[Drawing]) -> Iterator[Drawing]:
        """Those that were drawn before are delivered at once."""
        for drawing in drawings:
            key = _key(drawing.call, {}, is_plain_data=True)
            self._wanted.add(key)
            if key in self._figures:
                drawing.deliver(self._figures[key])
            else:
                yield Drawing(drawing.call, partial(self._keep_figure, key, drawing.deliver))

    def _keep_figure(self, key: str, deliver: Callable[[Any], None], figure: Any) -> None:
        self._figures[key] = figure
        deliver(figure)
