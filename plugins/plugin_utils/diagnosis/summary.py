"""The archive's first page."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..settings.inventory import listing

WARNINGS = "Warnings"
MOST_LINES = 20
LONGEST_LINE = 300


def merged(findings: Iterable[str], hosts: Collection[str]) -> list[str]:
    """Hosts with the same finding share a line."""
    alike: dict[tuple[bool, str], list[str]] = {}
    for finding in dict.fromkeys(findings):
        host, _colon, rest = finding.partition(": ")
        alike.setdefault((host in hosts, rest if host in hosts else finding), []).append(host)
    return [f"{listing(names)}: {text}" if of_hosts else text for (of_hosts, text), names in alike.items()]


def page(heading: str, sections: dict[str, list[str]], is_short: bool) -> str:
    """The first section gets the most room."""
    is_well = not any(findings for title, findings in sections.items() if title != WARNINGS)
    lines = [heading, *["", "Nothing looks wrong."] * is_well]
    for at, (title, findings) in enumerate(sections.items()):
        if not findings:
            continue
        most = (MOST_LINES // 4 if at else MOST_LINES) if is_short else len(findings)
        lines += ["", f"{title}:", *(f"- {_short(each) if is_short else each}" for each in findings[:most])]
        lines += [f"- and {len(findings) - most} more, in findings.txt"] if findings[most:] else []
    return "\n".join(lines) + "\n"


def _short(finding: str) -> str:
    line = finding.partition("\n")[0]
    return line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}..."
