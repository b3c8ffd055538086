"""What the runcard can change in any figure, once its provider has described it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from partonlab.plots.description import Description, Limits, Panels, Plot, Single

# More panels than this go into further figures.
MOST_PANELS = 24
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z][a-z]* )")
_PLACEHOLDER = re.compile(r"\{(default|flavour)\}")

# One text for every figure, or texts by the names of figures: {g: Gluon}.
Wording = str | Mapping[str, str] | None


def _joint_caption(captions: Sequence[str]) -> str:
    """One caption for several figures, which says each thing once.

    "A: text." and "B: text." become "A, B: text.", and "A: one." and "A: two." become "A: one; two." Any sentences
    after a caption's first come at the end.
    """
    subjects_by_text: dict[str, dict[str, None]] = {}
    remarks: list[str] = []
    for caption in captions:
        first, *others = _SENTENCE_END.split(caption)
        subject, _, text = first.rpartition(": ")
        subjects_by_text.setdefault(text, {})[subject] = None
        remarks += others
    texts_by_subject: dict[str, list[str]] = {}
    for text, subjects in subjects_by_text.items():
        texts_by_subject.setdefault(", ".join(filter(None, subjects)), []).append(text)
    sentences = []
    for subject, texts in texts_by_subject.items():
        if subject:
            sentences.append(f"{subject}: {'; '.join(text.removesuffix('.') for text in texts)}.")
        else:
            sentences += texts
    return " ".join([*sentences, *dict.fromkeys(remarks)])


def as_panels(plots: Sequence[Single], name: str = "", columns: int | None = None, title: str = "") -> Panels:
    """Several figures as the panels of one, with one legend and one caption."""
    caption = _joint_caption([plot.caption for plot in plots])
    return Panels(name, title, caption, tuple(plots), columns, plots[0].stamp)


def _worded(wording: Wording, default: str, figure: Single) -> str:
    """The runcard's text for a figure, with {default} and {flavour} filled in."""
    text = wording.get(figure.name) if isinstance(wording, Mapping) else wording
    if text is None:
        return default
    flavour = f"${figure.flavour}$" if isinstance(figure, Plot) and figure.flavour else ""
    fillings = {"default": default, "flavour": flavour}
    return _PLACEHOLDER.sub(lambda placeholder: fillings[placeholder[1]], text)


@dataclass(frozen=True)
class FigureOptions:
    """The keys that every figure action takes."""

    panels: bool | int = False  # a number is that of the columns
    title: Wording = None
    xlabel: Wording = None
    ylabel: Wording = None
    ratio_limits: Limits = (None, None)
    colours: Mapping[str, str] = field(default_factory=dict)  # by the name or label of a set or pair

    def applied_to(self, result: Any) -> Any:
        """An action's result with these options. Whatever is no figure passes through."""
        if not isinstance(result, list):
            return self._reworded(result)
        items = self._grouped(result) if self.panels else result
        return [self._reworded(item) for item in items]

    @property
    def _columns(self) -> int | None:
        return None if isinstance(self.panels, bool) else self.panels

    def _grouped(self, items: list[Any]) -> list[Any]:
        """The figures as panels, and then the rest."""
        figures = [item for item in items if isinstance(item, Single)]
        if len(figures) < 2:
            return items
        pages = [figures[start : start + MOST_PANELS] for start in range(0, len(figures), MOST_PANELS)]
        others = [item for item in items if not isinstance(item, Single)]
        return [*(as_panels(page) for page in pages), *others]

    def _reworded(self, item: Any) -> Any:
        if not isinstance(item, Description):
            return item
        if not isinstance(item, Panels):
            return self._single(item, self.title)
        # A title that would be the same over every panel stands once, above them all.
        is_common = isinstance(self.title, str) and self.title and not _PLACEHOLDER.search(self.title)
        parts = tuple(self._single(part, None if is_common else self.title) for part in item.parts)
        title = str(self.title) if is_common else "" if self.title == "" else item.title
        return replace(item, title=title, parts=parts, columns=self._columns or item.columns)

    def _single(self, figure: Single, title: Wording) -> Single:
        figure = replace(
            figure,
            title=_worded(title, figure.title, figure),
            xlabel=_worded(self.xlabel, figure.xlabel, figure),
            ylabel=_worded(self.ylabel, figure.ylabel, figure),
        )
        if isinstance(figure, Plot) and figure.below is not None and self.ratio_limits != (None, None):
            figure = replace(figure, below=replace(figure.below, asked=self.ratio_limits))
        return figure
