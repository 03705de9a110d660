"""Printing figures as Markdown."""

import statistics
from collections.abc import Iterable, Sequence


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(cells: Iterable[str]) -> None:
    names = list(cells)
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, and the range if there are several."""
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({least} to {most})" if len(values) > 1 else middle
