"""Exponential families and links: pure mathematics."""
