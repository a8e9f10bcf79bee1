"""Simulated releases of public or made-up rows, which spend nothing and publish nothing."""
