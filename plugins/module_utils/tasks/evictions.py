"""What all of a run's evictions would lose, before it changes anything."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlencode

from .. import layout
from ..agents import api
from ..components.control_plane import LOCAL_API
from ..entry import Call
from ..errors import SlipwayError
from ..kube.api.objects import Json, must_leave
from ..kube.nodes import losses

PAGE_SIZE = 500
ANSWER_SECONDS = 35


def foresee(call: Call) -> Json:
    """With the standard library, since a host has the official client only once a run has installed it."""
    server = api.Api(LOCAL_API, layout.CA, layout.certificate("admin"), layout.key("admin"))

    def read(path: str) -> Json | None:
        call.deadline.check("listing the pods that would be evicted")
        try:
            return dict(server.call("GET", path, seconds=ANSWER_SECONDS))
        except api.FAILURES as error:
            if ": HTTP 404 " in str(error):
                return None
            raise SlipwayError(f"It is not known which pods would be evicted, so none was: {error}") from None

    return judge(call.params, read)


def judge(params: Json, read: losses.Read) -> Json:
    nodes = set(params["nodes"])
    only = {"fieldSelector": f"spec.nodeName={min(nodes)}"} if len(nodes) == 1 and not params["with_ca"] else {}
    leaving = [
        pod
        for pod in _pods(read, only)
        if (pod["spec"].get("nodeName") in nodes and must_leave(pod))
        or (params["with_ca"] and pod.get("status", {}).get("startTime") and losses.mounts_ca(pod))
    ]
    bare = defaultdict(list)
    for pod in [] if params["force"] else losses.irreplaceable(leaving, read):
        bare[pod["spec"]["nodeName"]].append(losses.name_of(pod))
    if bare:
        lines = [f"{node}: {', '.join(names)}" for node, names in sorted(bare.items())]
        heading = f"Nothing was evicted. No controller would bring these pods back. {losses.WAY_OUT}"
        raise SlipwayError("\n- ".join([heading, *lines]))
    data: dict[str, list[str]] = defaultdict(list)
    for pod in (pod for pod in leaving if pod["spec"]["nodeName"] in nodes):
        data[pod["spec"]["nodeName"]] += [f"{losses.name_of(pod)}: {name}" for name in losses.local_volumes(pod)]
    warnings = [
        f"{node}: its drain deletes these pods' emptyDir volumes: {'; '.join(names)}"
        for node, names in sorted(data.items())
        if names
    ]
    return {"changed": False, "warnings": warnings}


def _pods(read: losses.Read, selectors: dict[str, str]) -> Iterator[Json]:
    query = {**selectors, "limit": str(PAGE_SIZE)}
    while page := read(f"/api/v1/pods?{urlencode(query)}"):
        yield from page.get("items") or []
        query["continue"] = page["metadata"].get("continue")
        if not query["continue"]:
            return
