"""The half of validphys_numbers.py that validphys's own Python runs. It turns each action's result into arrays."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import validphys.hessian2mc
import validphys.lhaindex
from reportengine.api import API
from validphys.app import providers
from validphys.config import Config, Environment


def envelope(polygons):
    """The lower and upper edge of a band."""
    x, y = polygons.get_paths()[0].vertices.T
    return [[edge(y[x == at]) for at in np.unique(x)] for edge in (np.min, np.max)]


def drawn(figure):
    """What a figure shows: its lines, the edges of its bands, and the cells of its map."""
    axes = figure.axes[0]
    meshes = [each for each in axes.collections if type(each).__name__ == "QuadMesh"]
    bands = [each for each in axes.collections if "Poly" in type(each).__name__][::2]  # each is drawn twice
    return {
        "lines": [np.asarray(line.get_ydata(), dtype=float).tolist() for line in axes.lines],
        "bands": [np.array(edge).tolist() for band in bands for edge in envelope(band)],
        "cells": np.ma.filled(meshes[0].get_array(), np.nan).ravel().tolist() if meshes else [],
    }


def plain(result):
    if hasattr(result, "to_numpy"):
        return result.to_numpy(dtype=float).tolist()
    if hasattr(result, "grid_values"):
        return result.grid_values.data.tolist()
    if isinstance(result, dict):
        return [values.tolist() for values in result.values()]
    if hasattr(result, "axes"):
        return [drawn(result)]
    return None if result is None else [drawn(figure) for figure, _ in result]


if __name__ == "__main__":
    folder = Path("theirs")
    folder.mkdir()
    api = API(providers, Config, Environment, net=False, output=folder)
    api.loadedenv.output_path = folder
    # Its conversions read their source from, and write to, the folder where it installs sets. Ours is scratch.
    for module in (validphys.lhaindex, validphys.hessian2mc):
        module.get_lha_datapath = Path("sets").absolute
    results = []
    for action, keys in json.loads(Path(sys.argv[1]).read_text()):
        results.append(plain(api(action, **keys)))
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
