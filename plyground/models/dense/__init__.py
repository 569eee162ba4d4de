"""Small networks of dense layers as machine code, with no torch."""
