"""Which inputs and modules travel in a report's archive. None does unless the runcard asks."""

from collections.abc import Mapping
from pathlib import Path

from partonlab import limits
from partonlab.errors import InputError, did_you_mean
from partonlab.files import InputFiles


def _is_small_text(files: InputFiles) -> bool:
    is_small = files.kind == "file" and files.total_bytes <= limits.CARRIED_BYTES
    return is_small and b"\0" not in files.read(*files.paths)


def carried_among(offered: Mapping[str, InputFiles], asked: bool | list[str]) -> list[str]:
    """The names that `carry` picks among a run's inputs and modules."""
    if isinstance(asked, bool):
        return [name for name, files in offered.items() if asked and _is_small_text(files)]
    names = [name if name in offered else Path(name).name for name in asked]  # a module goes by its file's name
    for written, name in zip(asked, names, strict=True):
        if name not in offered:
            raise InputError(f"`carry` names '{written}', which this run does not use.{did_you_mean(name, offered)}")
        if offered[name].kind != "file" or offered[name].total_bytes > limits.CARRIED_BYTES:
            raise InputError(f"Cannot carry {name}: only files of up to {limits.CARRIED_BYTES:,} bytes, and no sets.")
    return names
