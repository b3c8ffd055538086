"""From a runcard to a graph of tasks, and from that to results. It knows nothing of PDFs."""

import importlib.util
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


if "reportengine" not in sys.modules:
    _import_reportengine_lazily()
