"""How large a plan or a release may be. Each is far above real use, and is checked before work."""

from noisefit.errors import NoisefitError

PLAN_BYTES = 2**22
RELEASE_BYTES = 2**28
COLUMNS = 2_000
ANALYSES = 200
LEVELS = 10_000
TERMS = 500
FACTORS = 9  # nine two-level factors already span more terms than the limit
CELLS = 1_000_000
FORMULA_LENGTH = 20_000
FORMULA_DEPTH = 100
LARGEST_VALUE = 1e60  # a fourth power of it still fits a float


def check_limit(count: float, most: int, what: str) -> None:
    if count > most:
        raise NoisefitError(f"There are {count:,} {what}; the limit is {most:,}.")
