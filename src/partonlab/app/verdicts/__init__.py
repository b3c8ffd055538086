"""Whether a rerun reproduced all that the reader of a report sees."""

from partonlab.app.verdicts.tables import compare_tables

__all__ = ["compare_tables"]
