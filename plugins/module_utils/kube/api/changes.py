"""What a call changed, as a module result. Secret data stops here."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...errors import SlipwayError, reworded
from .objects import SECRET, SERVER_METADATA, Json, Ref, annotations_of

_NAMED_AT_MOST = 10


class Changes:
    def __init__(self, with_diff: bool) -> None:
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self._with_diff = with_diff
        self._diffs: list[Json] = []

    def note(self, verb: str, subject: object, before: Json | None = None, after: Json | None = None) -> None:
        self.lines.append(f"{verb} {subject}")
        if not self._with_diff:
            return
        header = str(subject)
        if before is None and after is None:
            self._diffs.append({"prepared": f"{verb} {subject}"})
        else:
            self._diffs.append(
                {"before_header": header, "after_header": header, "before": before or "", "after": after or ""}
            )

    def note_object(self, verb: str, ref: Ref, before: Json | None, after: Json | None) -> None:
        old, new = (essence(body) if body else None for body in (before, after))
        if ref.type == SECRET:
            old, new = _masked(old, old), _masked(new, old)
        self.note(verb, ref, old, new)

    def include(self, result: Json) -> None:
        self.lines += result["changes"]
        self.warnings += result["warnings"]
        self._diffs += result.get("diff", [])

    def warn(self, warning: str) -> None:
        """Warnings are all that Ansible shows of a result without -v, so what is destroyed is named in one."""
        if warning not in self.warnings:
            self.warnings.append(warning)

    @contextlib.contextmanager
    def told_on_failure(self) -> Iterator[None]:
        """A failure has no warnings, and what was removed before it must still be named."""
        try:
            yield
        except SlipwayError as error:
            raise reworded(error, "\n".join([str(error), *self.warnings]), **error.details) from None

    def result(self, **more: object) -> Json:
        result = {"changed": bool(self.lines), "changes": self.lines, "warnings": self.warnings, **more}
        return {**result, "diff": self._diffs} if self._diffs else result


def essence(body: Json) -> Json:
    """The object without the parts that move by themselves."""
    metadata = {key: value for key, value in body["metadata"].items() if key not in SERVER_METADATA}
    return {**{key: value for key, value in body.items() if key != "status"}, "metadata": metadata}


def some_of(items: list[str], separator: str = ", ") -> str:
    rest = len(items) - _NAMED_AT_MOST
    return separator.join(items[:_NAMED_AT_MOST]) + (f"{separator}and {rest} more" if rest > 0 else "")


def _masked(secret: Json | None, previous: Json | None) -> Json | None:
    """Keys without values. Annotations go too: deployment tools keep copies of the whole object there."""
    if secret is None:
        return None

    def hide(values: Json, earlier: Json) -> Json:
        return {key: "(hidden)" if earlier.get(key, it) == it else "(hidden, changed)" for key, it in values.items()}

    previous = previous or secret
    shown: Json = {key: secret[key] for key in ("apiVersion", "kind", "type", "immutable") if key in secret}
    metadata = {**secret["metadata"], "annotations": hide(annotations_of(secret), annotations_of(previous))}
    return {**shown, "metadata": metadata, "data": hide(secret.get("data") or {}, previous.get("data") or {})}
