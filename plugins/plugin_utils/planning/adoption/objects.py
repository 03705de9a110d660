"""The work of the steps on an adopted cluster's objects. They run on the plan's `api_server`."""

from __future__ import annotations

from ..plan import Plan, Work


def add_sparing(plan: Plan) -> None:
    """Before the first node moves."""
    plan.cluster_steps["spare_proxy"] = Work({}, halts=True)


def add_return(plan: Plan) -> None:
    """After the last host has gone back."""
    plan.cluster_steps["return_objects"] = Work({}, halts=True)


def add_takeover(plan: Plan) -> None:
    """Once there is no way back, and again when a restore has brought back the objects from before."""
    plan.cluster_steps["retire_objects"] = Work({}, halts=True)
    plan.cluster_steps["hand_over_dns"] = Work({"address": plan.cluster.dns_address}, halts=True)
