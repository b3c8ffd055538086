"""What a parser says about a file whose name it does not know."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from partonlab.errors import InputError


class FileFault(InputError):
    """The message is a clause such as "it has no `---` line". `reading` adds the file's name."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Complete a reader's clause with the name of its file."""
    try:
        yield
    except FileFault as fault:
        raise InputError(f"Cannot use {path}: {fault.message}.") from None
