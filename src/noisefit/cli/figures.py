"""Drawing to a file, with no window and no pyplot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from noisefit import atomic
from noisefit.errors import NoisefitError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".svg", ".pdf")


def check_figure(path: Path, *, overwrite: bool = False) -> None:
    """Refuse, before any work is done, a path that `save_figure` would refuse after it."""
    if path.suffix.lower() not in SUFFIXES:
        raise NoisefitError(f"--plot names a file that ends in {', '.join(SUFFIXES)}.")
    atomic.check_writable(path, overwrite=overwrite)


def save_figure(
    path: Path,
    panels: Sequence[Callable[[Axes], object]],
    inches: tuple[float, float] = (5, 4),
    *,
    overwrite: bool = False,
) -> None:
    """Panels side by side, each `inches` wide and high."""
    check_figure(path, overwrite=overwrite)
    from matplotlib.figure import Figure

    figure = Figure((inches[0] * len(panels), inches[1]), dpi=150, layout="constrained")
    for place, panel in enumerate(panels, 1):
        panel(figure.add_subplot(1, len(panels), place))
    with atomic.writing(path, overwrite=overwrite) as draft:
        figure.savefig(draft)
