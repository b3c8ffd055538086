"""The runcard's keys and actions."""
