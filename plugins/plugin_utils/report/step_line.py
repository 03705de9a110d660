"""One step's line in the output of the callback `progress`."""

from __future__ import annotations

from dataclasses import dataclass, field

from .terminal import duration


@dataclass
class StepLine:
    """Tasks of one name that follow each other share it, as when hosts take turns."""

    phase: str
    title: str
    started: float
    # How many hosts the plan gives it, if that is known.
    planned: int = 0
    running: set[str] = field(default_factory=set)
    done: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)

    @property
    def outcome(self) -> str:
        return "running" if self.running else "failed" if self.failed else "changed" if self.changed else "ok"

    def text(self, now: float) -> str:
        total = max(self.planned, len(self.running | self.done | self.failed))
        hosts = f"{len(self.done - self.failed)}/{total} done"
        title = f"{self.phase}: {self.title}" if self.phase else self.title
        return (
            f"{self.outcome:<7} {hosts:>10} {len(self.changed):>3} changed {duration(now - self.started):>6}  {title}"
        )
