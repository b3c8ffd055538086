"""Reading, interpolating and writing LHAPDF's format."""
