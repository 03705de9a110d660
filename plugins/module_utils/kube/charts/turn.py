"""One process at a time works on a set's releases.

The cluster's lease keeps other runs out, but a killed run's task may live on, on the controller or on a host, and
roll back what the next run has made. So the task holds a Lease in the API, and stops when it has lost that.
"""

from __future__ import annotations

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone

from ...errors import SlipwayError
from ..api.client import Client
from ..api.objects import Json
from ..api.refusals import ApiError

BEAT_SECONDS = 2.0
LIFE_SECONDS = 20
_FOLDER = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


class Overruled(SlipwayError):
    def __init__(self) -> None:
        super().__init__("Another run has taken over the releases.")


class Turn:
    def __init__(self, client: Client, set_name: str) -> None:
        self._client = client
        self._name = f"slipway-set-{set_name}"
        self._path = f"{_FOLDER}/{self._name}"
        self._doing = f"holding the Lease kube-system/{self._name}"
        self._holder = str(uuid.uuid4())
        self._lost = threading.Event()
        # The last holder did not end in good order.
        self.was_abandoned = False
        self.was_contested = False

    def check(self) -> None:
        if self._lost.is_set():
            raise Overruled

    @contextlib.contextmanager
    def held(self, overrule: bool) -> Iterator[None]:
        """`overrule`: this run holds the cluster's lease, so any other holder is a leftover. Otherwise it waits."""
        if self._client.dry_run:
            yield
            return
        self._client.wait("another run to finish with the releases", lambda: self._take(overrule))
        done = threading.Event()
        beating = threading.Thread(target=self._beat, args=(done,), daemon=True)
        beating.start()
        try:
            yield
        finally:
            done.set()
            beating.join()
            client = self._client.with_time(LIFE_SECONDS / 2)
            with contextlib.suppress(SlipwayError):
                if (live := client.get(self._path, self._doing)) and self._is_own(live):
                    client.delete(self._path, live, self._doing)

    def _take(self, overrule: bool) -> str | None:
        client = self._client
        live = client.get(self._path, self._doing)
        if live and self._is_own(live):
            return None
        self.was_contested |= live is not None
        is_alive = live is not None and _age(live, client.server_time()) < LIFE_SECONDS
        if is_alive and not overrule:
            return f"it holds the Lease kube-system/{self._name}"
        version = {"resourceVersion": live["metadata"]["resourceVersion"]} if live else {}
        body = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self._name, **version}}
        method, path = ("PUT", self._path) if live else ("POST", _FOLDER)
        try:
            client.request(method, path, self._doing, {**body, "spec": self._spec(client)})
        except ApiError as error:
            if error.status != 409:
                raise
            return "it has just been renewed"
        self.was_abandoned = live is not None
        if is_alive:
            time.sleep(2 * BEAT_SECONDS + 1)
        return None

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(BEAT_SECONDS):
            # While the API does not answer, nobody else can take the Lease either.
            with contextlib.suppress(SlipwayError):
                self._renew(self._client.with_time(LIFE_SECONDS / 2))

    def _renew(self, client: Client) -> None:
        def patch(current: Json) -> Json | None:
            return {"spec": self._spec(client)} if self._is_own(current) else None

        live = client.get(self._path, self._doing)
        if live is None or client.amend(self._path, live, patch, self._doing) is None:
            self._lost.set()

    def _is_own(self, live: Json) -> bool:
        return bool((live.get("spec") or {}).get("holderIdentity") == self._holder)

    def _spec(self, client: Client) -> Json:
        now = client.server_time().strftime(_TIME)
        return {"holderIdentity": self._holder, "leaseDurationSeconds": LIFE_SECONDS, "renewTime": now}


def _age(live: Json, now: datetime) -> float:
    renewed = (live.get("spec") or {}).get("renewTime") or "1970-01-01T00:00:00.0Z"
    return (now - datetime.strptime(renewed, _TIME).replace(tzinfo=timezone.utc)).total_seconds()
