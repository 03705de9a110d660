"""Refusals of hosts whose sudo would write the keys of a run to its log."""

from __future__ import annotations

from collections.abc import Iterator

from ...settings.roles import CONTROL_PLANE
from ..plan import Plan
from .host_checks import SUDOERS


def refusals(plan: Plan) -> Iterator[str]:
    """Any step may take a secret to its host. Only control-plane hosts and lenders give any back."""
    asks_servers = not plan.cluster_steps.keys() <= {"bundle"}
    for host in (host for host in plan.hosts.values() if host.survey and host.seen.facts.sudo_records):
        is_server = (asks_servers and CONTROL_PLANE in host.roles) or host.name in plan.helpers.get("key_lenders", ())
        receives = not plan.read_only and host.name in plan.host_steps and host not in plan.leaving
        recorded = host.seen.facts.sudo_records
        if is_server or (receives and "input" in recorded):
            yield (
                f"{host.name}: sudo records the {' and '.join(recorded)} of commands ({SUDOERS}), so the cluster's "
                "keys would be in its log. Add `Defaults:USER !log_input, !log_output` for the login user."
            )
