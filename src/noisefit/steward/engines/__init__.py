"""Engines hold the rows, and add up exact sums over them."""
