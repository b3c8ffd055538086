"""The process that the `partonlab` command and `python -m partonlab` start."""

import gc
import os
import sys

# Importing makes up to this many lasting objects. Python would look for garbage after every 700, which takes a sixth of
# a short run and finds next to none.
_OBJECTS_OF_IMPORTS = 400_000
# After that, older objects are looked at more often than by default, so that figures do not pile up.
_COLLECTION_THRESHOLDS = (50_000, 2, 2)
# glibc adapts to blocks of up to 32 MB.
_REUSED_BYTES = 30_000_000


def _reuse_freed_memory() -> None:
    """Free one large block, which is never touched and so costs nothing.

    glibc hands memory back to the system once twice the largest block freed so far lies unused. While that is small,
    each temporary array gets fresh pages, and clearing them takes a quarter of the time of a large grid's predictions.
    """
    bytes(_REUSED_BYTES)


def _after_first_collection(phase: str, _: object) -> None:
    """What has lasted so far is mostly modules, and is left out of all later collections."""
    if phase == "stop":
        gc.callbacks.remove(_after_first_collection)
        gc.freeze()
        gc.set_threshold(*_COLLECTION_THRESHOLDS)


def command() -> None:
    """Run the command line, with the settings that suit a process of our own but not a caller's."""
    gc.set_threshold(_OBJECTS_OF_IMPORTS)
    gc.callbacks.append(_after_first_collection)
    _reuse_freed_memory()
    # Tasks run on one BLAS thread, so there is no need to start one a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from partonlab.cli import main

    status = main()
    gc.freeze()  # the system frees memory faster than a last collection would
    sys.exit(status)


if __name__ == "__main__":
    command()
