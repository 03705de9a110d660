"""The command line of the benchmark."""

import argparse
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from labkit.entry import cache_home

SIDES = ("kubeadm", "Slipway")


@dataclass(frozen=True)
class Options:
    parts: list[str]
    rounds: int
    sides: list[str]
    workers: list[int]
    folder: Path  # for what the runs leave


def parse(arguments: list[str], parts: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(prog="make bench", description="Prints the tables of docs/performance.md.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"PARTS: some of {', '.join(parts)}")
    parser.add_argument("--rounds", type=_count, default=3, help="ROUNDS: how many figures make a median")
    names = [side.lower() for side in SIDES]
    parser.add_argument("--side", action="append", type=str.lower, choices=names, help="SIDES: run only these")
    parser.add_argument("--workers", action="append", type=_count, help="WORKERS: the sizes of the part `workers`")
    given = parser.parse_args(arguments)
    if unknown := [part for part in given.parts if part not in parts]:
        parser.error(f"there is no part {', '.join(unknown)}; the parts are {', '.join(parts)}")
    return Options(
        parts=list(dict.fromkeys(given.parts or parts)),
        rounds=given.rounds,
        sides=[side for side in SIDES if side.lower() in (given.side or names)],
        workers=sorted(set(given.workers or (2, 10, 20))),
        folder=cache_home() / "slipway/bench" / time.strftime("%Y%m%d-%H%M%S"),
    )


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)
