"""What the cluster has said against an object, for the message of a wait that has failed."""

from __future__ import annotations

from urllib.parse import quote

from ...errors import SlipwayError
from .client import Client
from .objects import Json
from .refusals import shortened

SECONDS = 5
SHOWN_AT_MOST = 3
LONGEST_MESSAGE = 400


def warnings(client: Client, body: Json) -> list[str]:
    """The latest Warning event of each reason, newest first. Has time of its own, and never raises."""
    metadata = body.get("metadata") or {}
    # The kubelet gives a Node's events its name for a uid. Items of a list have no kind.
    by_uid = metadata.get("namespace") and metadata.get("uid")
    subject = f"uid={metadata['uid']}" if by_uid else f"name={metadata.get('name')}"
    selector = f"type=Warning,involvedObject.{subject}"
    if not by_uid and body.get("kind"):
        selector += f",involvedObject.kind={body['kind']}"
    path = f"/api/v1/namespaces/{quote(metadata.get('namespace') or 'default', safe='')}/events"
    try:
        answer = client.with_time(SECONDS).request("GET", path, "reading events", query={"fieldSelector": selector})
    except SlipwayError:
        return []
    return lines(answer.get("items") or [])


def quoted(client: Client, body: Json) -> str:
    """The warnings, to end a message with."""
    found = warnings(client, body)
    return f" [events: {'; '.join(found)}]" if found else ""


def lines(events: list[Json]) -> list[str]:
    latest: dict[str, str] = {}
    for event in sorted(events, key=_last_seen, reverse=True):
        latest.setdefault(event.get("reason") or "Warning", " ".join((event.get("message") or "").split()))
    return [f"{reason}: {shortened(message, LONGEST_MESSAGE)}" for reason, message in latest.items()][:SHOWN_AT_MOST]


def _last_seen(event: Json) -> str:
    series = event.get("series") or {}
    return str(series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime") or "")
