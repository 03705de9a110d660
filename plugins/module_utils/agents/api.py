"""The little of the Kubernetes API that the agents need. Agents run alone, with only the standard library."""

from __future__ import annotations

import http.client
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from .tls import client_context

FAILURES = (OSError, ValueError, http.client.HTTPException)


class Refused(OSError):
    """The server has answered, but not with what was asked for."""

    status = 0


class Api:
    def __init__(self, server: str, ca: str, certificate: str, key: str) -> None:
        self._server = urlsplit(server).netloc
        self._context = client_context(ca, certificate, key)

    def call(self, method: str, path: str, body: Any = None, seconds: float = 5) -> Any:
        with self._open(method, path, body, seconds) as response:
            return json.load(response)

    def watch(self, path: str, version: str, seconds: int) -> Iterator[Any]:
        """Events after `version`, for `seconds`. A connection that dies silently ends a little later.

        A path that has a query ends in `?` or `&`.
        """
        query = "" if "?" in path else "?"
        query += f"watch=1&allowWatchBookmarks=1&resourceVersion={version}&timeoutSeconds={seconds}"
        with self._open("GET", path + query, None, seconds + 10) as response:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise OSError(event["object"].get("message", "the watch failed"))
                yield event

    @contextmanager
    def _open(self, method: str, path: str, body: Any, seconds: float) -> Iterator[http.client.HTTPResponse]:
        with closing(http.client.HTTPSConnection(self._server, timeout=seconds, context=self._context)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": "application/merge-patch+json"})
            response = connection.getresponse()
            if response.status != 200:
                text = response.read(300).decode(errors="replace")
                refusal = Refused(f"{method} {path}: HTTP {response.status} {text}")
                refusal.status = response.status
                raise refusal
            yield response


def glance(node: dict[str, Any]) -> dict[str, Any]:
    """A Node's first `address`, and whether it is `ready`."""
    status = node.get("status", {})
    addresses = [each["address"] for each in status.get("addresses", []) if each["type"] == "InternalIP"]
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", []))
    return {"address": next(iter(addresses), ""), "ready": ready}
