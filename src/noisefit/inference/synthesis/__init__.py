"""Synthetic rows from a release, at no further cost in privacy."""
