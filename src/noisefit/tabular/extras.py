"""Readers that only some users need, and so are not installed by default."""

from importlib import import_module
from typing import Any

from noisefit.errors import NoisefitError


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise NoisefitError(
            f'This kind of file needs {module}, which comes with the "files" extra. '
            f"Run: pip install {module}"
        ) from None
