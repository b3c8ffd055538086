"""The keys of a runcard, and the arguments that are produced from them."""
