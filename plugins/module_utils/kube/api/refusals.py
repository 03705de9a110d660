"""What an API server's refusal means: whether to try again, and what of it may be shown."""

from __future__ import annotations

import json
import re
from typing import Any

from ...errors import SlipwayError

# Server-side apply reports an object that does not fit its schema with status 500.
_SCHEMA_MISMATCH = re.compile(r"failed to create typed (patch|live) object|failed to create manager for existing")
# A new cluster makes its namespaces, and a new namespace its service account, a moment after they are first needed.
NOT_MADE_YET = re.compile(r'namespaces "(kube-system|default)" not found|serviceaccount "default" not found')
_FREE_OF_SECRET_DATA = re.compile(
    r'namespaces "[^"]*" not found|failed calling webhook "[^"]*"|admission webhook "[^"]*" denied the request'
    r'|User "[^"]*" cannot \w+ resource "secrets"|[\w.]+: field not declared in schema|field is immutable'
    r'|service "[^"]*" not found|ValidatingAdmissionPolicy \'[^\']*\' with binding \'[^\']*\''
)


class ApiError(SlipwayError):
    def __init__(self, doing: str, status: int, cause: str, transient: bool = False) -> None:
        super().__init__(f"The Kubernetes API refused a request while {doing}: {cause}")
        self.status = status
        self.cause = cause
        self.transient = transient


def unreachable_webhook(message: str) -> str | None:
    """Its name. A conversion webhook has none, and is called by its kind."""
    found = re.search(r'failed calling webhook "([^"]*)"|conversion webhook (for \S+ Kind=\w+) failed', message)
    return found[1] or found[2] if found else None


def refusal(doing: str, status: int, body: bytes, *, about_secret: bool, dry_run: bool) -> ApiError:
    try:
        answer = json.loads(body)
        message = str(answer["message"])
    except (ValueError, KeyError, TypeError):
        answer, message = {}, " ".join(body[:200].decode(errors="replace").split())
    if status >= 500:
        transient = not _SCHEMA_MISMATCH.search(message)
    else:
        transient = status == 429 or (not dry_run and bool(NOT_MADE_YET.search(message)))
    if status == 401:
        message = "the kubeconfig's credentials have expired or belong to another cluster"
    elif about_secret:
        message = _without_values(message, answer)
    elif status == 429:
        # Only these name the disruption budget that is in the way.
        causes = (answer.get("details") or {}).get("causes") or []
        message = " ".join([message, *(str(cause.get("message", "")) for cause in causes)])
    elif status == 422:
        # A refused template is quoted whole, and the reason follows it.
        for cause in (answer.get("details") or {}).get("causes") or []:
            message = message.replace(cause.get("message", ""), shortened(cause.get("message", ""), 400))
    return ApiError(doing, status, f"{shortened(message, 1500)} (HTTP {status})", transient)


def shortened(message: str, length: int) -> str:
    """The subject is at the start, and the cause at the end."""
    head = length // 3
    return message if len(message) <= length else f"{message[:head]} ... {message[head - length :]}"


def _without_values(message: str, answer: dict[str, Any]) -> str:
    """Validators and webhooks quote what they reject, in any encoding, so only known phrases pass."""
    causes = (answer.get("details") or {}).get("causes") or []
    fields = [f"{cause['field']}: {cause.get('reason', 'invalid')}" for cause in causes if cause.get("field")]
    phrases = [match.group() for match in _FREE_OF_SECRET_DATA.finditer(message)]
    return "; ".join([*fields, *phrases, "the full answer is withheld, as it may quote a Secret"])
