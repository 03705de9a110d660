"""The `coredns` module's work."""

from __future__ import annotations

import contextlib
import functools
import os
from dataclasses import replace
from typing import Any

from .. import layout
from ..agents.dns_endpoints import SLICE
from ..components import coredns
from ..components.pieces import corefile, corefile_text, dns_names, hub_clients
from ..entry import Call
from ..errors import SlipwayError, reworded
from ..host.reconcile import probes, staging
from ..host.reconcile.resources import Component
from ..host.services import coredns_trial
from ..host.system import files
from ..kube import dns, dns_trial
from ..kube.api.client import Client
from ..kube.dns import SET
from ..kube.sets.apply import reconcile_set
from ..kube.sets.ownership import field_manager, is_in_set, marked
from .component import reconcile, spec_of

CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/coredns"
DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def manage(call: Call) -> dict[str, Any]:
    if call.params["mode"] in ("binary", "edge"):
        return reconcile(call, coredns.NAMES, lambda: _tried_components(call, _spec(call)))
    if call.params["state"] == "absent":
        return reconcile_set(call, SET, [], wait=call.params["wait"])
    spec = _spec(call)
    if spec.mode == "pod":
        return _run_pods(call, spec)
    down, name = _down(call, spec), _service_name(Client(call))
    objects = dns.service_objects(spec.service_address, spec.servers, port=coredns.HOST_PORT, down=down, name=name)
    return reconcile_set(call, SET, objects, wait=call.params["wait"])


def _spec(call: Call) -> coredns.Spec:
    spec = spec_of(coredns.Spec, call.params)
    for option, parse in (("zones", dns_names.zones), ("hosts", dns_names.hosts), ("extra", corefile_text.parse)):
        try:
            parse(getattr(spec, option))
        except ValueError as error:
            raise SlipwayError(f"{option} is wrong: {error}.") from None
    own = coredns.own_servers(spec.service_address, [spec.address, *spec.servers])
    if clashes := list(corefile.clashes(coredns.content(spec), own)):
        raise SlipwayError("\n".join(clashes))
    return spec


def _service_name(client: Client) -> str:
    """An adopted one keeps its name, since no address moves to another Service without a moment in which it is dead."""
    adopted = client.get("/api/v1/namespaces/kube-system/services/coredns", "reading the DNS Service")
    return "coredns" if adopted and is_in_set(adopted, SET) else dns.SERVICE


def _first_name(spec: coredns.Spec) -> str:
    return f"kubernetes.default.svc.{spec.domain}"


def _tried_components(call: Call, spec: coredns.Spec) -> list[Component]:
    """A server that is down has nothing to lose, and its gate tries the Corefile."""
    components = coredns.components(spec)
    server = next(each for each in components if each.name == "coredns")
    wanted = next(file.content for file in server.files if file.path == coredns.COREFILE)
    program = layout.binary("coredns")
    is_upgrade = os.path.exists(staged := staging.path_for(program))
    if call.check_mode or not spec.is_customised or not (is_upgrade or files.read_text(coredns.COREFILE) != wanted):
        return components
    if is_upgrade:
        os.chmod(program := staged, 0o700)
    if os.access(program, os.X_OK) and probes.first_problem(server.probes) is None:
        setting = hub_clients.coredns_settings(spec.version).get("Environment") if spec.mode == "edge" else None
        environment = {"PATH": layout.SYSTEM_PATH, **dict([setting.split("=", 1)] if setting else [])}
        corefile_at = functools.partial(coredns.host_corefile, spec)
        coredns_trial.attempt(program, corefile_at, _first_name(spec), ":" in spec.address, environment, call.deadline)
    return components


def _run_pods(call: Call, spec: coredns.Spec) -> dict[str, Any]:
    client, wanted, wait = Client(call), coredns.pod_corefile(spec), call.params["wait"]
    earlier = (client.get(CONFIG_MAP, "reading the Corefile") or {}).get("data", {}).get("Corefile")
    live = client.get(DEPLOYMENT, "reading CoreDNS's Deployment")
    container = live["spec"]["template"]["spec"]["containers"][0] if live else {}
    image = container.get("image")
    objects = functools.partial(dns.pod_objects, spec.service_address, name=_service_name(client))
    warnings = []
    if wait and not call.check_mode:
        if spec.is_customised and (earlier, image) != (wanted, spec.image):
            if live is None:
                _grant_rights(client)
            ipv6 = ":" in spec.service_address
            warnings = dns_trial.attempt(client, spec.image, spec.port, wanted, _first_name(spec), ipv6)
        elif spec.is_customised or earlier != wanted:
            dns_trial.remove(client)
    try:
        result = reconcile_set(call, SET, objects(spec.image, spec.replicas, wanted, port=spec.port), wait=wait)
    except SlipwayError as failure:
        if call.check_mode or not (earlier and image) or earlier == wanted:
            raise
        # A pod that restarts would load the new text, which has not brought the Deployment up.
        ports = {each.get("name"): each["containerPort"] for each in container.get("ports", [])}
        previous, note = objects(image, spec.replicas, earlier, port=ports.get("dns", spec.port)), ""
        with contextlib.suppress(SlipwayError):
            reconcile_set(replace(call, deadline=call.deadline.for_undoing()), SET, previous, wait=False)
            note = "\nCoreDNS was rolled back to its previous Corefile."
        raise reworded(failure, f"{failure}{note}", **failure.details) from None
    return {**result, "warnings": [*warnings, *result.get("warnings", [])]}


def _grant_rights(client: Client) -> None:
    """Ahead of the rest of the set, for the trial."""
    for path, body in dns.account_objects().items():
        live = client.get(path, "reading CoreDNS's rights")
        client.apply(path, marked(body, SET, live), field_manager(SET), "granting CoreDNS its rights")


def _down(call: Call, spec: coredns.Spec) -> list[str]:
    """Whether one of several servers is up is for their agents to say."""
    live = Client(call).get(SLICE, "reading the DNS servers") if len(spec.servers) > 1 else None
    endpoints = (live or {}).get("endpoints") or []
    return [each["addresses"][0] for each in endpoints if each.get("conditions", {}).get("ready") is False]
