"""Marks each CoreDNS host in the DNS Service's EndpointSlice ready or not, as it answers or not."""

from __future__ import annotations

import json
import socket
import sys
import time
from pathlib import Path
from typing import Any

from .api import FAILURES, Api

SLICE = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices/kube-dns-hosts"
INTERVAL_SECONDS = 2


def answers(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), 1.5).close()
    except OSError:
        return False
    return True


def corrected(endpoints: list[dict[str, Any]], alive: set[str], own_address: str) -> list[dict[str, Any]] | None:
    """The endpoints as they should be, if this host is to write them.

    Only the first live host writes, so that hosts that see each other differently do not take turns.
    """
    if own_address != min(alive, default=None):
        return None
    wanted = [{**endpoint, "conditions": {"ready": endpoint["addresses"][0] in alive}} for endpoint in endpoints]
    return None if wanted == endpoints else wanted


def correct_once(api: Api, own_address: str, port: int) -> None:
    current = api.call("GET", SLICE)
    endpoints = current.get("endpoints") or []
    alive = {endpoint["addresses"][0] for endpoint in endpoints if answers(endpoint["addresses"][0], port)}
    if wanted := corrected(endpoints, alive, own_address):
        version = {"resourceVersion": current["metadata"]["resourceVersion"]}
        api.call("PATCH", SLICE, {"metadata": version, "endpoints": wanted})
        print(f"Serving DNS from {', '.join(sorted(alive))}")


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    api = Api(**settings["api"])
    last_error = ""
    while True:
        try:
            correct_once(api, settings["address"], settings["port"])
        except FAILURES as error:
            if str(error) != last_error:
                print(error, file=sys.stderr)
            last_error = str(error)
        time.sleep(INTERVAL_SECONDS)
