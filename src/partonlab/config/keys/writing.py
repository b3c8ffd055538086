"""Writing sets."""

from partonlab import parsers
from partonlab.engine.registry import Key
from partonlab.sets.lhapdf.writing import check_set_name

KEYS = {
    "set_name": Key(
        "The name of a written set; by default its own.",
        lambda value: check_set_name(parsers.text(value)),
        None,
    ),
}
