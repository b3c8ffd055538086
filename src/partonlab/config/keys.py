"""Every key of a runcard: its meaning, its values and its default."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from partonlab import limits, parsers
from partonlab.config import specs
from partonlab.config.context import context_of, open_group, open_observable, open_set
from partonlab.config.definitions import METHODS, fraction, named_sets, seed_value, set_spec
from partonlab.engine.registry import Key
from partonlab.engine.runcard import place
from partonlab.errors import InputError, nearest
from partonlab.methods.combination.criteria import CRITERIA
from partonlab.observables.kinematics import read_kinematics
from partonlab.observables.luminosity import CHANNELS
from partonlab.parsers import BadValue, choice, integer, list_of, number, optional
from partonlab.sets.flavours import flavour
from partonlab.sets.lhapdf.writing import check_set_name

_META = ("title", "author", "date", "keywords", "description")
_axis_scale = choice(["log", "linear"], lin="linear")
_pair, _refits = specs.group_parser(set_spec, 2), specs.group_parser(set_spec, 100)
_channel = choice(CHANNELS)


def _same(value: Any) -> Any:
    return value


def _alone(value: Any) -> list[Any]:
    return [value]


def _only(plural: str) -> Callable[[Sequence[Any]], Any]:
    def only(values: Sequence[Any]) -> Any:
        if len(values) != 1:
            raise InputError(
                f"This action takes one of the {len(values)} `{plural}`. "
                f"Put `{plural}` before its name to loop over them."
            )
        return values[0]

    return only


def _fits_of(groups: Sequence[specs.GroupSpec]) -> list[specs.SetSpec]:
    distinct: dict[Any, specs.SetSpec] = {}
    for fit in (fit for group in groups for fit in group.fits):
        distinct.setdefault(fit.target, fit)
    return list(distinct.values())


def _meta(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise BadValue("a mapping such as {title: …, author: …}")
    for key in value:
        if key not in _META and (near := nearest(key, _META, 0.75)):
            raise InputError(f"Unknown key '{key}' in meta. Did you mean '{near[0]}'?", where=place(value, key))
    words = list_of("meta", parsers.text, 0)
    return {key: ", ".join(specs.entry(value, key, words)) for key in value if value[key] not in (None, [], "")}


def _flavour_name(value: Any) -> str:
    flavour(parsers.text(value))
    return str(value)


def _flavour_pairs(value: Any) -> list[Any]:
    is_flat = parsers.is_list(value) and not any(map(parsers.is_list, value))
    pair = list_of("flavour_pairs", flavour, 2, 2)
    return list(list_of("flavour_pairs", pair)([value] if is_flat else value))


def _x_range(value: Any) -> list[float]:
    low, high = list_of("x_range", fraction, 2, 2)(value)
    if low >= high:
        raise BadValue("[lowest x, highest x]")
    return [low, high]


def _position_or_name(value: Any) -> int | str:
    return value if type(value) is int else parsers.text(value)


def _set_list(name: str) -> parsers.Parser:
    return specs.placed_list(name, set_spec)


KEYS = {
    "pdf": Key(
        "A set: an LHAPDF name, a set's folder, an n3fit fit folder, a name from `sets`, or a derived set written in "
        "place. `{id: …, label: …}` labels it.",
        set_spec,
        bind=open_set,
        alternatives={"fit": _same},
        fallbacks={"pdfs": _only("pdfs"), "fits": _only("fits")},
    ),
    "pdfs": Key(
        "A list of sets. Without it: `fits`, a lone `pdf`, or the fits in `pairs`.",
        _set_list("pdfs"),
        element="pdf",
        alternatives={"fits": list},
        fallbacks={"pdf": _alone, "fit": _alone, "pair": lambda pair: _fits_of([pair]), "pairs": _fits_of},
    ),
    "fit": Key("The same as `pdf`.", set_spec, bind=open_set),
    "fits": Key("The same as `pdfs`.", _set_list("fits"), element="fit"),
    "sets": Key(
        "Named derived sets, usable wherever a set is. See `partonlab --help sets`.", named_sets, top_level_only=True
    ),
    "pair": Key(
        "Two fits to the same data replicas: `[A, B]` or `{fits: [A, B], label: …, pairing: …}`.",
        _pair,
        bind=open_group,
        alternatives={"pairs": _only("pairs")},
    ),
    "pairs": Key(
        "A list of pairs; a lone `pair` serves too.",
        specs.groups_parser("pairs", _pair),
        element="pair",
        alternatives={"pair": _alone},
    ),
    "pairing": Key(
        "verified: by data replica, with proof that the fits shared their pseudodata. On your word: replica_id (the "
        "same without proof) or member (by position).",
        specs.pairing_mode,
        "verified",
    ),
    "methodology": Key("Two or more refits of one methodology, written like a pair.", _refits, bind=open_group),
    "methodologies": Key(
        "A list of them. Without it, those `pairs` that are refits of one methodology.",
        specs.groups_parser("methodologies", _refits),
        element="methodology",
        alternatives={"methodology": _alone},
    ),
    "prior": Key(
        "What reduced sets are judged against; by default the set each was compressed from.",
        set_spec,
        None,
        open_set,
    ),
    "Q0": Key("The scale in GeV. `Q` is the same key.", number(0), 1.7),
    "Q0_scan": Key(
        "The scales at which a correlation is repeated. Those of the default that a set lacks are left out.",
        list_of("Q0_scan", number(0), 1, limits.SCALES),
        [1.7, 3, 10, 30, 100],
    ),
    "flavours": Key(
        "Names or PDG codes. By default sbar, ubar, dbar, g, d, u, s, c; in the evolution basis Sigma, V, "
        "T3, V3, T8, V8, T15, g.",
        optional(list_of("flavours", _flavour_name)),
        None,
    ),
    "basis": Key("flavour or evolution.", choice(["flavour", "evolution"], flavor="flavour"), "flavour"),
    "flavour_pairs": Key("The two flavours of each cross- and F-correlation.", _flavour_pairs, [["u", "d"]]),
    "xgrid": Key(
        "A list of x, instead of the next four keys.",
        optional(list_of("xgrid", fraction, 1, limits.POINTS)),
        None,
    ),
    "xmin": Key("The first x. The default gives way to a set's range.", fraction, 1e-5),
    "xmax": Key("The end of the x grid, which is left out.", fraction, 1),
    "npoints": Key("The number of x values.", integer(1, limits.POINTS), 200),
    "scale": Key("log or linear: the spacing of x, or of a luminosity's masses.", _axis_scale, "log"),
    "x_range": Key("The range of x that averages, rankings and the permutation test cover.", _x_range, [0.001, 0.4]),
    "matrix_size": Key(
        "The most rows of a heat map; the x grid is thinned to fit.", integer(2, limits.MATRIX_SIDE), 120
    ),
    "extrapolate": Key("Allow points outside a set's range, by LHAPDF's rule.", parsers.boolean, False),
    "backend": Key("numpy, or lhapdf to evaluate through the LHAPDF library.", choice(["numpy", "lhapdf"]), "numpy"),
    "seed": Key("Of every random draw.", seed_value, 0),
    "bootstrap_samples": Key("The number of resamples.", integer(2, limits.RESAMPLES), 200),
    "permutations": Key("The number of random pairings in the permutation test.", integer(1, limits.RESAMPLES), 999),
    "random_subsets": Key("The number of random subsets beside a reduced set.", integer(2, limits.RESAMPLES), 50),
    "fidelity_scales": Key(
        "The scales at which reduced sets are judged. Those of the default move into the sets' range.",
        list_of("fidelity_scales", number(0), 1, limits.SCALES),
        [2, 100],
    ),
    "observable": Key(
        "A PineAPPL grid or a table of predictions per member: `FILE` or `{id: FILE, label: …}`. Also "
        "`{tables: {SET: FILE, …}}`, and a luminosity, `{lumi_channel: gg, sqrts: 13000}`.",
        specs.observable_spec,
        bind=open_observable,
        alternatives={"observables": _only("observables")},
    ),
    "observables": Key(
        "A list of observables.",
        specs.placed_list("observables", specs.observable_spec, 0),
        [],
        element="observable",
        alternatives={"observable": _alone},
    ),
    "methods": Key(
        "The combinations of predictions to show beside pdf4lhc: average, blue.",
        list_of("methods", choice(METHODS["combine"])),
        ["pdf4lhc"],
    ),
    "accept": Key(
        "The differences between sets whose predictions are combined regardless.",
        list_of("accept", choice(CRITERIA), 0),
        [],
    ),
    "lumi_channel": Key(
        f"One of {', '.join(CHANNELS)}.", _channel, fallbacks={"lumi_channels": _only("lumi_channels")}
    ),
    "lumi_channels": Key(
        "A list of them, to loop over.",
        list_of("lumi_channels", _channel),
        element="lumi_channel",
        fallbacks={"lumi_channel": _alone},
    ),
    "sqrts": Key("The collider's energy in GeV.", number(0), 13000),
    "y_cut": Key("The largest rapidity in a luminosity.", optional(number(0)), None),
    "nbins_m": Key("The number of masses.", integer(2, limits.SCALES), 50),
    "mxmin": Key("The lowest mass in GeV. The default gives way to a set's range.", number(0), 10),
    "mxmax": Key("The highest mass; by default sqrts/3, within the sets' range.", optional(number(0)), None),
    "kinematics": Key(
        "A table with the columns dataset, x and Q2. By default the toy fits' data.",
        parsers.text,
        None,
        lambda file, scope: read_kinematics(context_of(scope).finder.open_file(file)),
    ),
    "normalize_to": Key("The set to divide by: its name, label or position from 1.", optional(_position_or_name), None),
    "xscale": Key("log or linear: the axis only.", optional(_axis_scale), None),
    "ymin": Key("The bottom of the axis.", optional(number()), None),
    "ymax": Key("The top of the axis.", optional(number()), None),
    "pdfs_noband": Key(
        "The sets to draw as a line only, by name or position.",
        optional(list_of("pdfs_noband", _position_or_name, 0)),
        None,
    ),
    "show_mc_errors": Key("Draw ±1σ dashed beside the 68% band of replicas.", parsers.boolean, True),
    "legend_stat_labels": Key("Say in the legend what the bands are.", parsers.boolean, True),
    "set_name": Key(
        "The name of a written set; by default its own.",
        lambda value: check_set_name(parsers.text(value)),
        None,
    ),
    "meta": Key(f"The report's {', '.join(_META)}.", _meta, {}),
    "template": Key(
        "A Markdown template. By default correlations.md for `pairs` and comparison.md for `pdfs`.",
        parsers.text,
    ),
    "template_text": Key("A template written in place.", parsers.text),
    "actions_": Key("What to run. By default the main report, `report(main=True)`.", _same),
    "main": Key("validphys's argument of `report`. Every report goes into index.html.", parsers.boolean, True),
    "mathjax": Key("validphys's argument of `report`. Mathematics always renders, as MathML.", parsers.boolean, False),
}
