"""The ways to derive a set from others, one object a method. `registry` lists them."""
