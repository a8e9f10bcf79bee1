"""Files and frames, read into typed columns as a plan declares them."""
