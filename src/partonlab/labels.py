"""What sets and observables share: a name for files, and a label for readers."""

import copy
from typing import Self


class Labelled:
    name: str
    label: str

    def labelled(self, label: str) -> Self:
        twin = copy.copy(self)
        twin.label = label
        return twin

    def __str__(self) -> str:
        return self.label
