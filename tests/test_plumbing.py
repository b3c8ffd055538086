"""The memo, the fingerprints that it goes by, and what the engine may know."""

import ast
import os
from pathlib import Path

import numpy as np
import pytest
import synthetic
from scipy import sparse

from partonlab import engine, memo
from partonlab.api import API, InputError
from partonlab.files import InputFiles
from partonlab.run.tasks import REGISTRY
from partonlab.sets.derived import Recipe


def test_the_memo_is_bounded_by_bytes():
    kept = memo.Memo(1_000_000)
    for key in range(5):
        kept.remember(key, lambda: Recipe(np.zeros(40_000)))
    assert [kept.get(key) is not None for key in range(5)] == [False, False, True, True, True]
    large = kept.remember("large", lambda: np.zeros(200_000))
    assert kept.remember("large", list) is large and kept.get(4) is None


def test_sizes_count_what_a_value_keeps_alive():
    array = np.zeros(100_000)
    for value in (array[:1], {"twice": (array, array)}, [np.zeros(100) for _ in range(1000)]):
        assert memo.bytes_held(value) == pytest.approx(800_000, rel=0.05)
    assert memo.bytes_held(sparse.eye_array(50_000, format="csr")) == pytest.approx(800_000, rel=0.05)


def with_one_time(*folders):
    for folder in folders:
        for path in Path(folder).iterdir():
            os.utime(path, ns=(10**18, 10**18))


def test_a_repointed_link_gives_the_other_files_values():
    values = synthetic.tables(3)
    for folder, factor in (("one", 1), ("two", 2)):
        with_one_time(synthetic.write_set(f"{folder}/s", values=factor * values))
    found = []
    for folder in ("one", "two"):
        Path("s").unlink(missing_ok=True)
        Path("s").symlink_to(f"{folder}/s")
        found.append(API.member_values(pdf="s", flavours="g", xgrid=0.1))
    np.testing.assert_allclose(found[1], 2 * found[0], rtol=1e-7)


def test_a_file_replaced_with_its_size_and_time_is_another_file():
    Path("data").mkdir()
    path = Path("data/table")
    opened = []
    for content in ("1", "2"):
        Path("data/new").write_text(content)
        Path("data/new").replace(path)
        with_one_time("data")
        opened.append(InputFiles("file", "table", {"table": path}))
    assert opened[0].fingerprint != opened[1].fingerprint
    path.write_text("30")
    with pytest.raises(InputError, match="changed while the run was using it"):
        opened[1].read("table")


def test_the_engine_names_no_key_but_those_of_reports():
    trees = [ast.parse(path.read_text()) for path in Path(engine.__file__).parent.glob("*.py")]
    constants = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert constants & {*REGISTRY.keys, *REGISTRY.aliases} == {"actions_", "main", "template", "template_text"}
