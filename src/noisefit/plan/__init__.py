"""The public plan: its records, its formula grammar, and columns to design matrix."""
