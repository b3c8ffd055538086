"""What a parser says about a file whose name it does not know."""

from partonlab.errors import InputError


class FileFault(InputError):
    """The message is a clause such as "it has no `---` line". `sets.stored.reading` adds the file's name."""
