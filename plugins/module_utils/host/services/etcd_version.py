"""The version that etcd's members have agreed on. It rises once all run a new series, and no older etcd starts then."""

from __future__ import annotations

import http.client
import re
from contextlib import closing

from .etcd_api import SECONDS

# It needs no certificate, so it answers also when a change has locked the clients out.
METRICS_PORT = 2381


def has_outgrown(version: str) -> bool:
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", METRICS_PORT, timeout=SECONDS)) as link:
            link.request("GET", "/metrics")
            return is_later(link.getresponse().read().decode(), version)
    except (OSError, http.client.HTTPException):
        return False


def is_later(metrics: str, version: str) -> bool:
    agreed = re.findall(r'(?m)^etcd_cluster_version\{cluster_version="(\d+)\.(\d+)"\} 1$', metrics)
    return any(list(map(int, series)) > list(map(int, version.split(".")[:2])) for series in agreed)
