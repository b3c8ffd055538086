"""Arguments that are put together from several keys while the runcard is checked."""
