"""Estimators: pure functions of arrays whose first axis is the member."""
