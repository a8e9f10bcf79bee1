"""Accounting, exact sums, noise and the ledger: all that a privacy reviewer must trust."""
