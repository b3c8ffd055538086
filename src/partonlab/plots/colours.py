"""Which colour each curve gets. A set or a pair keeps its own through a report."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from partonlab.plots.description import Layer, MemberCurves, Plot


@dataclass(frozen=True)
class Palette:
    """The colours of a report's sets and pairs, by their labels."""

    positions: Mapping[str, int] = field(default_factory=dict)  # in the style's cycle
    chosen: Mapping[str, str] = field(default_factory=dict)  # by the runcard

    def owner_of(self, layer: Layer) -> str | None:
        """The label of the set or pair that a layer shows, if any."""
        label = layer.owner or layer.label
        return label if label in self.positions else None


def is_colour(text: str) -> bool:
    """Whether matplotlib knows the colour."""
    from matplotlib.colors import is_color_like

    return is_color_like(text)


@dataclass(frozen=True)
class _Claim:
    """Layers with equal claims get one colour, and others get different ones while the cycle lasts."""

    owner: str | None
    position: int  # the colour that is wanted
    rank: int  # among claims that are otherwise equal


def _rank(value: Hashable, seen: list[Any]) -> int:
    """The position of a value among those seen, to which it is added if it is new."""
    if value not in seen:
        seen.append(value)
    return seen.index(value)


def _claims(plots: Iterable[Plot], palette: Palette) -> dict[int, _Claim]:
    """The claim of each layer, by its `id`."""
    claims = {}
    labels_by_look: dict[Hashable, list[str]] = {}
    for plot in plots:
        layers = [layer for layer in plot.all_layers if isinstance(layer, MemberCurves) or layer.style != "data"]
        # Layers that the provider gave one colour keep one colour: that of any set or pair among them.
        owners = {layer.colour: palette.owner_of(layer) for layer in reversed(layers) if palette.owner_of(layer)}
        colours_by_owner: dict[str, list[int]] = {}
        ranks: dict[int, int] = {}
        for layer in layers:
            owner = palette.owner_of(layer) or owners.get(layer.colour)
            if owner is not None:
                # Two sets with one label must still be told apart.
                rank = _rank(layer.colour, colours_by_owner.setdefault(owner, []))
                claims[id(layer)] = _Claim(owner, palette.positions[owner], rank)
                continue
            # Panels share a legend, so one colour cannot stand for different things in two of them.
            if layer.colour not in ranks:
                look = (layer.colour, getattr(layer, "dash", None))
                ranks[layer.colour] = _rank(layer.label, labels_by_look.setdefault(look, []))
            claims[id(layer)] = _Claim(None, layer.colour, ranks[layer.colour])
    return claims


def colours_of(plots: Sequence[Plot], palette: Palette, cycle: Sequence[Any]) -> dict[int, Any]:
    """The colour of each layer of one figure, by its `id`. Measured data have none.

    Sets and pairs are served first. A claim whose colour is taken gets the first that is free.
    """
    from matplotlib.colors import to_rgba

    claims = _claims(plots, palette)
    in_order = sorted(dict.fromkeys(claims.values()), key=lambda claim: (claim.rank, claim.owner is None))
    given: dict[_Claim, Any] = {}
    for claim in in_order:
        if claim.rank == 0 and claim.owner is not None and claim.owner in palette.chosen:
            given[claim] = to_rgba(palette.chosen[claim.owner])
    colours = [to_rgba(colour) for colour in cycle]
    for claim in in_order:
        wanted = colours[claim.position % len(colours)]
        if claim not in given and wanted not in given.values():
            given[claim] = wanted
    for claim in in_order:
        if claim not in given:
            free = (colour for colour in colours if colour not in given.values())
            given[claim] = next(free, colours[(claim.position + claim.rank) % len(colours)])
    return {layer: given[claim] for layer, claim in claims.items()}
