"""The words that the history callback prints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .document import Json, deadline_note, tally
from .history import Task
from .summary import MOST_GROUPS, MOST_HOSTS, message_of
from .text import printable
from .verdicts import Outcome

# The first failure is often a list of refusals, and the only thing that the operator needs to read.
_LINES_OF_FIRST_FAILURE = 80
_LINES_OF_OTHER_ERRORS = 6


def summary_text(summary: Json, brief: bool = False) -> str:
    sections = {
        "Failures": _errors(summary["failures"], summary["more_failures"], _LINES_OF_FIRST_FAILURE),
        "Ignored errors": _errors(summary["ignored"], summary["more_ignored"], _LINES_OF_OTHER_ERRORS),
        "Not started": [
            _noted(f"{work['phase']}: {_plural(work['steps'], 'step')} on {_hosts_of(work)}", work["deadline"])
            for work in summary["not_started"]
        ],
        "Critical path": _path_totals(summary["critical_path"]),
        "Slowest steps on that path": [_path_step(step) for step in summary["critical_path"]["slowest"]],
        "Phases": [_timed(phase) for phase in summary["phases"] if phase["start"] is not None],
    }
    lines = ["", _headline(summary), f"{_plural(summary['host_count'], 'host')}: {_counts(summary['counts'])}"]
    for title, body in sections.items():
        if body:
            lines += ["", f"{title}:", *(f"  {line}".rstrip() for line in body)]
    places = [f"Report: {path}" for path in summary["reports"] if path.endswith(".html")]
    if summary["kubeconfig"]:
        places.append(f"Kubeconfig: {summary['kubeconfig']}")
    if brief:
        lines = [_headline(summary), *(f"Not started: {line}" for line in sections["Not started"])]
    return printable("\n".join([*lines, *[""] * (not brief), *places]).rstrip())


def full_text(report: Json) -> str:
    lines = []
    for host in report["hosts"]:
        lines += ["", f"{host['name']}: {_counts(host['counts'])}"]
        for task in host["tasks"]:
            if task["outcome"] == Outcome.SKIPPED:
                continue
            lines.append(f"  {_timed(task)}")
            errors = [message_of(task)] if "cause" in task or tally(task) == "fail" else []
            errors += [f"ignored: {error}" for error in task.get("ignored_errors", ())]
            lines += [f"{'':13}{line}" for error in errors for line in _shortened(error, _LINES_OF_OTHER_ERRORS)]
    return printable("\n".join(lines))


def waiting_text(tasks: Iterable[Task], now: float) -> str:
    groups: dict[tuple[str, str | None], list[Task]] = defaultdict(list)
    for task in tasks:
        groups[task.name, task.awaiting].append(task)
    lines = []
    for (name, awaiting), alike in list(groups.items())[:MOST_GROUPS]:
        hosts = _hosts([task.host for task in alike[:MOST_HOSTS]], len(alike))
        waited = duration(now - min(task.started for task in alike))
        lines.append(
            f"Still running after {waited} on {hosts}: {name}" + (f", awaiting {awaiting}" if awaiting else "")
        )
    if len(groups) > MOST_GROUPS:
        lines.append(f"and {len(groups) - MOST_GROUPS} more")
    return printable("\n".join(lines))


def duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def _headline(summary: Json) -> str:
    subject = summary["operation"] or summary["playbook"]
    if summary["cluster"]:
        subject += f" of cluster {summary['cluster']}"
    if summary["check_mode"]:
        subject += " in check mode"
    headline = f"Run {subject}: {_words(summary['outcome'])} after {duration(summary['seconds'])}"
    return _noted(headline, f"its deadline was {duration(summary['limit'])}" if deadline_note(summary) else "")


def _path_totals(path: Json) -> list[str]:
    if not path["slowest"]:
        return []
    parts = {"working": "in tasks", "queued": "waiting for a fork", "between": "between tasks"}
    lines = [", ".join(f"{duration(path[name])} {words}" for name, words in parts.items())]
    if slow := [f"{host['name']} by {duration(host['excess'])}" for host in path["slow_hosts"]]:
        lines.append(f"Slower than other hosts: {', '.join(slow)}")
    return lines


def _path_step(step: Json) -> str:
    longer = f", {duration(step['excess'])} longer than others" if step["slow"] else ""
    return f"{duration(step['seconds']):>7}  {step['name']} ({step['host']}{longer})"


def _errors(groups: list[Json], more: int, lines_of_first: int) -> list[str]:
    lines = []
    for position, group in enumerate(groups):
        handled = group["outcome"] in (Outcome.IGNORED, Outcome.RESCUED) and group["cause"] not in (None, "failed")
        outcome = _words(f"{group['cause']}, {group['outcome']}" if handled else group["outcome"])
        title = f"{group['task']} on {_hosts_of(group)}"
        lines.append(_noted(title if outcome == Outcome.IGNORED else f"{title}: {outcome}", group["deadline"]))
        lines += [
            f"  {line}" for line in _shortened(group["msg"], _LINES_OF_OTHER_ERRORS if position else lines_of_first)
        ]
    return [*lines, f"and {more} more"] if more else lines


def _shortened(message: str, most: int) -> Iterator[str]:
    lines = message.splitlines()
    yield from lines[:most]
    if len(lines) > most:
        yield f"[{_plural(len(lines) - most, 'more line')}]"


def _timed(entry: Json) -> str:
    line = f"{'-' if entry['seconds'] is None else duration(entry['seconds']):>7}  {entry['name']}"
    return _noted(f"{line}: {_words(entry['outcome'])}", deadline_note(entry))


def _hosts_of(group: Json) -> str:
    return _hosts(group["hosts"], group["host_count"])


def _hosts(some: Sequence[str], count: int) -> str:
    return ", ".join(some) + (f" and {count - len(some)} more" if count > len(some) else "")


def _counts(counts: dict[str, int]) -> str:
    return " ".join(f"{name}={count}" for name, count in counts.items())


def _noted(text: str, note: str) -> str:
    return f"{text} ({note})" if note else text


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _words(outcome: str) -> str:
    return outcome.replace("_", " ")
