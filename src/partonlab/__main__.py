"""The process that the `partonlab` command and `python -m partonlab` start."""

import gc
import os
import sys

# A run first makes some 150,000 lasting objects, by importing. Python looks for garbage after every 700, which took a
# tenth of a short run. Older objects are then looked at more often than by default, so figures do not pile up.
_COLLECTION_THRESHOLDS = (50_000, 2, 2)


def command() -> None:
    """Run the command line, with the settings that suit a process of our own but not a caller's."""
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    # Tasks run on one BLAS thread, so there is no need to start one a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from partonlab.cli import main

    status = main()
    gc.freeze()  # the system frees memory faster than a last collection would
    sys.exit(status)


if __name__ == "__main__":
    command()
