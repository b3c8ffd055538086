"""No table or figure ships without a test of the numbers that it shows."""

import ast
from pathlib import Path

from partonlab.run.tasks import REGISTRY


def claims():
    """Each action that a test is marked as checking."""
    for path in Path(__file__).parent.glob("test_*.py"):
        text = path.read_text()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "pytest.mark.checks":
                yield from (ast.literal_eval(argument) for argument in node.args)


def test_every_table_and_figure_has_its_numbers_checked():
    checked = set(claims())
    shown = {name for name in REGISTRY.actions if name.startswith("plot_") or name.endswith("_table")}
    assert sorted(shown - checked) == [], "give each a test marked `pytest.mark.checks`"
    assert sorted(checked - REGISTRY.actions.keys()) == []
