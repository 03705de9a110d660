"""What `status` says of the renewals on the hosts, and of the certificates that nothing there can renew."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from ....module_utils import layout
from ...pki import certificates
from ...pki.supplied import ETCD_CLIENT
from ..model.cluster import Cluster, Host
from ..plan import Controller

NOTICE = timedelta(days=120)


def of_host(host: Host) -> dict[str, Any]:
    renewed = host.seen.renewal.get("renewed")
    last = datetime.fromtimestamp(round(renewed), UTC).isoformat() if renewed else None
    return {"last_renewal": last, "renewal_failure": host.seen.renewal.get("failure") or None}


def failures(cluster: Cluster) -> Iterator[str]:
    for host in cluster.surveyed:
        if failure := host.seen.renewal.get("failure"):
            yield f"{host.name}: its certificates are not being renewed. {failure}"


def warnings(cluster: Cluster, controller: Controller) -> Iterator[str]:
    """`notices.about_keys` tells of the CAs."""
    if end := _near_end(controller.admin_certificate, controller.now):
        yield f"admin.conf in {controller.output_dir} {end}, and only a run renews it. Run `site`."
    path = layout.certificate(ETCD_CLIENT)
    held = () if cluster.manages_etcd else (host.seen.certificates.get(path, "") for host in cluster.surveyed)
    if end := next(filter(None, (_near_end(pem, controller.now) for pem in held)), ""):
        yield f"The client certificate for your etcd {end}, and only you can renew it. Replace it, and run `site`."


def _near_end(pem: str, now: datetime) -> str:
    end = certificates.expiry(pem)
    if end is None or end - now > NOTICE or not certificates.why_old(pem, now):
        return ""
    return f"{'ends' if end > now else 'ended'} on {end:%Y-%m-%d}"
