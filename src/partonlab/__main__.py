"""The process that the `partonlab` command and `python -m partonlab` start."""

import importlib.util
import os
import sys
from typing import Any

# What `import reportengine` defines besides the light modules that we build on.
_FROM_THE_DRIVER = ("collect", "resourcebuilder", "__version__")


def _import_reportengine_lazily() -> None:
    """Put off running reportengine's `__init__` until something that it defines is asked for.

    It imports reportengine's own driver, and with that all of dask.distributed, which takes longer than a small run.
    We use only its namespaces, parser, graph and checks. A user's `from reportengine import collect` still works.
    """
    spec: Any = importlib.util.find_spec("reportengine")
    package = importlib.util.module_from_spec(spec)

    def finish_import(name: str) -> Any:
        if name not in _FROM_THE_DRIVER:
            raise AttributeError(f"module 'reportengine' has no attribute '{name}'")
        spec.loader.exec_module(package)
        return vars(package)[name]

    vars(package)["__getattr__"] = finish_import
    sys.modules["reportengine"] = package


def command() -> None:
    """Run the command line, with the settings that suit a process of our own but not a caller's."""
    _import_reportengine_lazily()
    # Tasks run on one BLAS thread, so there is no need to start one a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from partonlab.cli import main

    sys.exit(main())


if __name__ == "__main__":
    command()
