"""Doing pieces of work side by side, each as soon as those that it follows have succeeded."""

from __future__ import annotations

import queue
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Callable

from ...errors import DeadlineExceeded, SlipwayError


@dataclass(frozen=True)
class Piece:
    label: str
    follows: Collection[str]
    do: Callable[[], None]


def run(pieces: Mapping[str, Piece]) -> None:
    """A failure stops only what follows it. One error then names all failures, and what was not started."""
    waiting, done, running = dict(pieces), set[str](), 0
    failures: dict[str, SlipwayError] = {}
    ended: queue.Queue[tuple[str, BaseException | None]] = queue.Queue()

    def attempt(key: str) -> None:
        try:
            pieces[key].do()
        except BaseException as error:
            ended.put((key, error))
        else:
            ended.put((key, None))

    while True:
        for key in [key for key, piece in waiting.items() if done.issuperset(piece.follows)]:
            del waiting[key]
            running += 1
            # A daemon, so that an interrupted run need not wait for it.
            threading.Thread(target=attempt, args=(key,), daemon=True).start()
        if not running:
            break
        key, error = ended.get()
        running -= 1
        if error is None:
            done.add(key)
        elif isinstance(error, (SlipwayError, OSError)):
            failures[key] = error if isinstance(error, SlipwayError) else SlipwayError(str(error))
        else:
            raise error
    if failures or waiting:
        raise _summary(pieces, failures, waiting)


def _summary(pieces: Mapping[str, Piece], failures: dict[str, SlipwayError], left: Collection[str]) -> SlipwayError:
    lines = [f"{piece.label}: {failures[key]}" for key, piece in pieces.items() if key in failures]
    begun = {piece.label for key, piece in pieces.items() if key not in left}
    if labels := list(dict.fromkeys(pieces[key].label for key in left if pieces[key].label not in begun)):
        lines.append(f"Not started, for lack of what they follow: {', '.join(labels)}.")
    is_late = any(isinstance(error, DeadlineExceeded) for error in failures.values())
    return (DeadlineExceeded if is_late else SlipwayError)("\n".join(dict.fromkeys(lines)))
