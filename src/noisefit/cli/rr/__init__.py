"""The commands under `noisefit rr`. Each imports its mathematics only when it is run."""
