"""Memory for loops that make and drop large arrays."""

import numpy as np

REUSED_BYTES = 2**24


def reuse_freed_memory() -> None:
    """Spare each chunk's arrays the page faults of fresh memory, which cost more than their sums.

    glibc hands a large block back to the system as soon as it is freed, until it has once seen a
    larger one freed. The block is never touched, so elsewhere this does nothing.
    """
    np.empty(REUSED_BYTES, np.uint8)
