"""Sets, pairs and observables as the runcard spells them, before anything is opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from partonlab import parsers
from partonlab.engine.scope import from_marker
from partonlab.errors import located
from partonlab.parsers import BadValue, parse, require_keys
from partonlab.places import place
from partonlab.sets.fits.pairing import MODES

LUMINOSITY_KEYS = ("lumi_channel", "sqrts", "y_cut", "nbins_m", "mxmin", "mxmax", "scale")
pairing_mode = parsers.choice(MODES)


@dataclass(frozen=True)
class SetSpec:
    """A set. `where` is its file and line in the runcard, as in the other specs."""

    target: Any  # a name or a path, a DerivedSpec, or from Python a set itself
    label: str | None = None
    where: str | None = None


@dataclass(frozen=True)
class GroupSpec:
    """A pair, or the refits of one methodology."""

    fits: tuple[SetSpec, ...]
    label: str | None = None
    pairing: str | None = None
    where: str | None = None


@dataclass(frozen=True)
class ObservableSpec:
    """One of: a grid or table in `file`, a table for each set, or a luminosity."""

    file: str | None = None
    tables: Mapping[str, str] = field(default_factory=dict)
    luminosity: Any = None  # its own keys, over those of the namespace
    label: str | None = None
    where: str | None = None

    def files(self) -> list[str]:
        """The files that it names itself."""
        return [file for file in (self.file, *self.tables.values()) if file]


def entry(mapping: Mapping[str, Any], key: str, parser: parsers.Parser) -> Any:
    """The parsed value of an optional key; None if it is missing or empty."""
    if mapping.get(key) is None:
        return None
    return parse(key, parser, mapping[key], place(mapping, key))


def placed_list(name: str, parser: parsers.Parser, fewest: int = 1, most: int = 1000) -> parsers.Parser:
    """A list of specs, each of which remembers its line."""

    def item_parser(item: Any) -> Any:
        return from_marker(item) or parser(item)

    def list_parser(value: Any) -> list[Any]:
        items: list[Any] = parsers.list_of(name, item_parser, fewest, most)(value)
        for position, item in enumerate(items):
            if hasattr(item, "where"):  # a `from_` marker has no place
                items[position] = replace(item, where=place(value, position) or item.where)
        return items

    return list_parser


def group_parser(set_parser: parsers.Parser, most: int) -> parsers.Parser:
    """For two to `most` fits, written as a list or as a mapping with `fits`."""

    def parser(value: Any) -> GroupSpec:
        keys = value if isinstance(value, Mapping) else {"fits": value}
        require_keys(keys, ("fits", "label", "pairing"), "A group of fits")
        fits = keys.get("fits")
        if fits is None or not parsers.is_list(fits) or not 2 <= len(fits) <= most:
            count = "two" if most == 2 else "two or more"
            raise BadValue(f"{count} fits, as [A, B] or {{fits: [A, B], label: …}}")
        with located(place(keys, "fits")):
            specs = tuple(parsers.list_of("fits", set_parser)(fits))
        specs = tuple(replace(spec, where=place(fits, n)) for n, spec in enumerate(specs))
        return GroupSpec(specs, entry(keys, "label", parsers.text), entry(keys, "pairing", pairing_mode))

    return parser


def groups_parser(name: str, group: parsers.Parser) -> parsers.Parser:
    """For a list of groups. A flat list of names, as in `pairs: [A, B]`, can only mean one group."""

    def parser(value: Any) -> list[Any]:
        is_flat = parsers.is_list(value) and len(value) > 1 and all(isinstance(item, str) for item in value)
        return list(placed_list(name, group)([value] if is_flat else value))

    return parser


def observable_spec(value: Any) -> ObservableSpec:
    if not isinstance(value, Mapping):
        return ObservableSpec(parsers.text(value))
    label = entry(value, "label", parsers.text)
    if "lumi_channel" in value:
        require_keys(value, (*LUMINOSITY_KEYS, "label"), "A luminosity")
        return ObservableSpec(luminosity=value, label=label)
    require_keys(value, ("id", "tables", "lumi_channel", "label"), "An observable")
    if isinstance(tables := value.get("tables"), Mapping) and tables and "id" not in value:
        return ObservableSpec(
            tables={str(name): entry(tables, name, parsers.text) or "" for name in tables}, label=label
        )
    if value.get("id") is None or tables:
        raise BadValue("a file, {id: FILE}, {tables: {SET: FILE}} or {lumi_channel: …}")
    return ObservableSpec(entry(value, "id", parsers.text), label=label)
