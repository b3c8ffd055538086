"""What n3fit logged of each replica's training, in nnfit/replica_N/FIT.json."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.sets.fits.provenance import FIT_RUNCARD

FIELDS = ("chi2", "erf_tr", "erf_vl", "best_epoch")


def fit_logs(fit: InputFiles) -> InputFiles:
    """The logs in the folder of the fit that has these files, by "replica_N". None for any other set."""
    runcard = fit.paths.get(FIT_RUNCARD)
    paths: list[Path] = sorted(runcard.parent.glob("nnfit/replica_*/[!.]*.json")) if runcard else []
    # Any other JSON file may lie there, but the log is named like the replica's grid.
    logs = {path.parent.name: path for path in paths if path.with_suffix(".exportgrid").exists()}
    return InputFiles("logs", fit.request, logs, fit.hashing)


def read_logs(logs: InputFiles, replicas: Sequence[int]) -> Array:
    """[replica, field of FIELDS]. A fit with no validation points has NaN for that loss."""
    rows = []
    for replica in replicas:
        name = f"replica_{replica}"
        try:
            record = json.loads(logs.read(name))
            rows.append([float(np.nan if record[field] is None else record[field]) for field in FIELDS])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{logs.request} has no log with {', '.join(FIELDS)} in nnfit/{name}.") from None
    return np.array(rows)
