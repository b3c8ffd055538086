"""The bins of an observable, as tables and figures show them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from partonlab.arrays import Array


@dataclass(frozen=True)
class Bins:
    columns: dict[str, Array]  # what identifies a bin in a table
    x_label: str
    y_label: str
    centres: Array
    edges: Array | None = None  # [bin, low and high]; without them the bins are points on a curve
    spacing: str = "linear"  # or log

    def describe(self, position: int) -> str:
        return f"bin {position + 1}" if self.x_label == "bin" else f"{self.x_label} = {self.centres[position]:.4g}"

    def index(self) -> dict[str, Array]:
        """The first columns of a table with one row a bin."""
        return {"bin": np.arange(1, len(self.centres) + 1)} | self.columns


class Binned(Protocol):
    """An observable, as far as a figure is concerned."""

    label: str

    @property
    def bins(self) -> Bins: ...
