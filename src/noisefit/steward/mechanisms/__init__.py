"""Which noisy sums each kind of analysis asks for."""
