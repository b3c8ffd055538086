"""What sets and observables share: a name for files, and a label for readers."""

import copy
from typing import Self


class Labelled:
    """Something that a runcard names, and may give a `label`."""

    name: str
    label: str

    def labelled(self, label: str) -> Self:
        """The same thing under another label."""
        twin = copy.copy(self)
        twin.label = label
        return twin

    def __str__(self) -> str:
        return self.label
