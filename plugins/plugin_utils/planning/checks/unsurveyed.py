"""The refusals of `site` that follow from the inventory alone, for a preview that asks no host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...settings.inventory import Inventory
from ..model import modelling
from ..plan import Controller
from ..specs import dns_specs
from . import api_document_checks, cluster_checks, host_checks, network_checks, pool_checks


def refusals(inventory: Inventory, controller: Controller, exists: bool) -> Iterator[str]:
    cluster = modelling.build(inventory, {}, set(inventory.hosts), controller)
    yield from host_checks.refusals(cluster, {})
    yield from cluster_checks.refusals(cluster, {})
    # Some of these spare a cluster that already runs so.
    yield from network_checks.refusals(replace(cluster, formed=exists))
    yield from pool_checks.refusals(cluster, controller.pools)
    yield from api_document_checks.refusals(cluster)
    yield from dns_specs.refusals(cluster)
