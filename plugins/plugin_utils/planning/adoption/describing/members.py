"""Who is in the cluster: each host's groups, name, address, health, versions and runtime."""

from __future__ import annotations

import ipaddress
import re
from collections import Counter, defaultdict
from urllib.parse import urlsplit

from .....module_utils import layout
from .....module_utils.host.adoption.reading import STATIC, SUPER_ADMIN
from ....declarations import CLUSTER
from ....pki import certificates
from ....settings.inventory import listing
from ....settings.roles import CONTROL_PLANE, ETCD, LOADBALANCE, WORKER
from ...specs.host_specs import CONTROL_PLANE_ROLE
from .draft import TITLES, Draft, Json

RESERVED = f"{CONTROL_PLANE_ROLE}:NoSchedule"
SERVERS = STATIC[1:]
# Directives of a unit that must not go without a word from the operator.
PROTECTING = "IPAddress|Protect|Restrict|Private|NoNew|Capability|SystemCall|ReadOnly|Inaccessible|Requires|BindsTo"


def describe(draft: Draft) -> None:
    _strangers(draft)
    if not draft.readings:
        return
    having_etcd = [host for host, reading in draft.readings.items() if _has(reading, "etcd")]
    draft.has_external_etcd = not having_etcd and _listed(draft, ETCD) in ([], _listed(draft, CONTROL_PLANE))
    for host in draft.running("kube-apiserver"):
        if draft.surveys[host].kubeadm_cluster is None:
            draft.refuse(
                host,
                f"its API server does not answer to its {layout.ADMIN_KUBECONFIG}. Mend the server, or, if that file "
                "has expired, run `kubeadm certs renew admin.conf`.",
            )
    for host, reading in draft.readings.items():
        _groups(draft, host, reading)
        _programs(draft, host, reading)
        node = _node(draft, host, reading) if host in draft.nodes else None
        _address(draft, host, node)
        _other_pods(draft, host, reading)
    # A host that was not asked, or has not answered, may be the one that seems to be lacking.
    if draft.inventory.hosts.keys() <= draft.surveys.keys():
        _unlisted(draft)
    _versions(draft)
    _runtime(draft)


def _has(reading: Json, program: str) -> bool:
    is_unit = program == "etcd" and reading["etcd_unit"]
    return bool(is_unit or program in reading["manifests"] or program in reading["programs"])


def _listed(draft: Draft, role: str) -> list[str]:
    return sorted(host for host, listed in draft.inventory.hosts.items() if role in listed.roles)


def _strangers(draft: Draft) -> None:
    for host, listed in draft.inventory.hosts.items():
        if LOADBALANCE in listed.roles:
            draft.refuse(
                host,
                "it is in the group loadbalance, but a balancer that Slipway did not make is left alone. Take it out "
                "of that group.",
            )
        elif host in draft.surveys and host not in draft.readings:
            way = "Its etcd then stays yours" if listed.roles == {ETCD} else "`join` it afterwards"
            draft.refuse(host, f"neither kubeadm nor Kubespray has set it up. Take it out of the inventory. {way}.")


def _groups(draft: Draft, host: str, reading: Json) -> None:
    roles = draft.inventory.hosts[host].roles
    is_server = any(_has(reading, program) for program in SERVERS)
    for role, what, has_it in ((CONTROL_PLANE, "control plane", is_server), (ETCD, "etcd", _has(reading, "etcd"))):
        if has_it and role not in roles:
            is_hidden = role == ETCD and "etcd_endpoints" in draft.inventory.given
            unset = ", and unset slipway_etcd_endpoints" if is_hidden else ""
            draft.refuse(host, f"it runs the cluster's {what}, but is not in the group {role}. Add it there{unset}.")
        elif role in roles and not has_it and not (role == ETCD and draft.has_external_etcd):
            way = "Take it out of that group" if role == CONTROL_PLANE else "List just etcd's hosts in that group"
            draft.refuse(host, f"it counts as one of the group {role}, but runs no {what}. {way}.")
    is_listed = bool(roles & {CONTROL_PLANE, WORKER})
    if reading["has_kubelet"] and not (is_listed or is_server):
        draft.refuse(host, "it is a Node, but is not in the group worker. Add it there.")
    elif is_listed and not reading["has_kubelet"]:
        draft.refuse(host, "it is listed as a node, but has no kubelet that is in the cluster. Correct its groups.")


def _programs(draft: Draft, host: str, reading: Json) -> None:
    is_server = any(_has(reading, each) for each in SERVERS)
    due = {**dict.fromkeys(SERVERS, is_server), "etcd": _has(reading, "etcd"), "kubelet": reading["has_kubelet"]}
    for program, is_due in due.items():
        if is_due and program not in reading["programs"]:
            place = {"kubelet": "as a unit", "etcd": "under containerd or as a unit"}.get(program, "under containerd")
            draft.refuse(host, f"{TITLES[program]} does not run {place}. Bring it up first.")
    for program, paths in reading["twice"].items():
        draft.refuse(
            host,
            f"the kubelet finds {TITLES[program]} in each of {listing(paths)}, and would start it beside Slipway's. "
            "Move the copies out of that folder.",
        )
    for program, own in reading["programs"].items():
        _surroundings(draft, host, program, own)
    if fault := reading["etcd_fault"]:
        draft.refuse(host, f"its etcd member is not healthy ({fault}). Mend it first.")


def _surroundings(draft: Draft, host: str, program: str, own: Json) -> None:
    """What its pod or its unit gives the program besides flags."""
    title = TITLES[program]
    if own["command"] != program:
        draft.refuse(host, f"{title} is started through `{own['command']}`, which hides its flags. Start it directly.")
    if own["beside"]:
        draft.refuse(
            host,
            f"the pod of {title} also has {listing(own['beside'])}, which a unit cannot have. Give that a pod of "
            "its own.",
        )
    if own["has_aliases"]:
        draft.refuse(host, f"the pod of {title} has hostAliases, which a unit cannot have. Move them to /etc/hosts.")
    for inside, outside in own["other_mounts"].items() if program != "kube-proxy" else ():
        draft.replace(host, f"{title} no longer finds the host's {outside} at {inside}. No flag names it.")
    if own["environment"]:
        draft.refuse(
            host,
            f"{title} has {listing(own['environment'])} in its environment, which no variable of Slipway's "
            "carries. Remove what is not needed, and set the rest with `Environment=` in a file of its own, "
            f"/etc/systemd/system/{program}.service.d/environment.conf. A new host needs that file too.",
        )
    if own["directives"]:
        advice = f"put them in a file of their own in /etc/systemd/system/{program}.service.d"
        sentence = f"Slipway's unit for {title} lacks your {listing(own['directives'])}. To keep them, {advice}."
        if any(re.match(PROTECTING, name) for name in own["directives"]):
            draft.refuse(host, f"{sentence} Or else take them out of its unit.")
        else:
            draft.replace(host, sentence)


def _node(draft: Draft, host: str, reading: Json) -> Json | None:
    if not (certificate := reading["kubelet"]["certificate"]):
        draft.refuse(
            host,
            f"its kubelet has no {layout.KUBELET_CLIENT_CERTIFICATE}, which Slipway's goes on with. Turn on its "
            "rotateCertificates, and restart it.",
        )
    name = certificates.common_name(certificate).removeprefix("system:node:") if certificate else ""
    name = name or draft.flag(host, "kubelet", "hostname-override", host).lower()
    draft.want(host, "node_name", name, is_implied=name == host.lower())
    if draft.api is None:
        return None
    if (node := draft.api["nodes"].get(name)) is None:
        draft.refuse(
            host, f"the cluster has no Node {name}. Take the host out of the inventory, or restart its kubelet."
        )
        return None
    if not node["ready"]:
        draft.refuse(host, "its Node is not Ready. Mend it, or delete the Node and take the host out of the inventory.")
    if node["runtime"] and not node["runtime"].startswith("containerd:"):
        draft.refuse(
            host, f"its runtime is {node['runtime']}, and only containerd can be adopted. Change to that first."
        )
    if (roles := draft.inventory.hosts[host].roles) & {CONTROL_PLANE}:
        if RESERVED not in node["taints"]:
            draft.workers.append(host)
            draft.keep(
                host, "workloads still run on this part of the control plane, since it is in the group worker too."
            )
        elif WORKER in roles:
            draft.want(host, "node_taints", [RESERVED])
    return dict(node)


def _address(draft: Draft, host: str, node: Json | None) -> None:
    own = [address for kind, address in node["addresses"] if kind == "InternalIP"] if node else []
    peer = urlsplit(draft.flag(host, "etcd", "initial-advertise-peer-urls").split(",")[0]).hostname
    found = {
        "the Node": next(iter(own), ""),
        "the API server": draft.flag(host, "kube-apiserver", "advertise-address"),
        "etcd": peer or "",
    }
    found = {user: _canonical(address) for user, address in found.items() if address}
    if len(set(found.values())) > 1:
        draft.refuse(
            host,
            f"Slipway has one address for a host, but {' and '.join(f'{user} has {found[user]}' for user in found)}. "
            "Give them the same, which for the Node is the kubelet's --node-ip.",
        )
    if not found:
        return
    address = next(iter(found.values()))
    draft.want(host, "address", address, is_implied=address == draft.inventory.hosts[host].ansible_host)
    second = next((each for each in own if (":" in each) != (":" in address)), "")
    if second:
        # A Node that had only one address gets this one when it moves.
        draft.want(host, "second_address", second, is_implied=second == _beside(draft, host, address))
    known = {*own[:1], second, draft.node_name(host)}
    if others := {each for _kind, each in node["addresses"]} - known if node else None:
        draft.refuse(
            host,
            f"its Node also has {listing(others)}, and Slipway approves a kubelet's certificate only for the node's "
            "name and address. Run the kubelet without a cloud provider, and with --node-ip.",
        )


def _beside(draft: Draft, host: str, address: str) -> str:
    """The address of the other family that Slipway would choose."""
    links = draft.surveys[host].facts.addresses
    interfaces = [each["interface"] for each in links if each["address"] == address]
    others = (each["address"] for each in links if each["interface"] in interfaces)
    return next((each for each in others if (":" in each) != (":" in address)), "")


def _canonical(address: str) -> str:
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        return address


def _other_pods(draft: Draft, host: str, reading: Json) -> None:
    suffix = f"-{draft.node_name(host)}"
    if pods := [pod.removesuffix(suffix) for pod in reading["static_pods"]]:
        draft.keep(host, f"the other static pods stay as they are: {listing(pods)}. A new host does not get them.")
    for pod, path in reading["borrowers"]:
        if path == SUPER_ADMIN:
            fault = f"which Slipway does not renew. Mount {layout.ADMIN_KUBECONFIG} in its place, and"
        else:
            fault = "and Slipway's file of that name holds no certificate but names it. Mount"
        draft.refuse(
            host,
            f"the pod {pod.removesuffix(suffix)} mounts {path}, {fault} {layout.PKI_DIR} at the same path too; or give "
            "the pod a kubeconfig of its own.",
        )


def _members_seen_by(draft: Draft, host: str) -> Json | None:
    """The reading of a host that has moved tells of the past."""
    survey = draft.surveys[host]
    return survey.etcd_members if survey.adoption else draft.readings[host]["etcd_members"]


def _unlisted(draft: Draft) -> None:
    if draft.api:
        listed = {draft.node_name(host) for host in draft.inventory.hosts}
        if names := draft.api["nodes"].keys() - listed:
            draft.refuse(
                CLUSTER,
                f"The cluster has Nodes that are not in the inventory: {listing(names)}. Add their hosts, or delete "
                "those Nodes.",
            )
    if draft.has_external_etcd:
        return
    asked = sorted(draft.running("etcd"), key=lambda host: bool(draft.surveys[host].adoption))
    views = {host: _members_seen_by(draft, host) for host in asked}
    members: Json = next(filter(None, views.values()), {})
    hosts = {draft.value("address", host): host for host in draft.readings if _has(draft.readings[host], "etcd")}
    for address, member in members.items():
        name = member["name"] or "that has never started"
        if address not in hosts:
            draft.refuse(
                CLUSTER,
                f"etcd has a member {name} at {address}, which is the address of no host in the group etcd. Add its "
                "host, or remove the member.",
            )
        elif member["learner"]:
            draft.refuse(hosts[address], "its etcd member is only a learner. Promote it, or remove it.")
    for address, host in hosts.items():
        if draft.flag(host, "etcd", "name") not in ("", draft.node_name(host)):
            draft.replace(host, "the etcd member takes the name of its node.")
        if members and address not in members and host in views:
            draft.refuse(host, "its etcd is no member of the others' cluster. Take the host out of the group etcd.")
    if views and not members:
        draft.refuse(CLUSTER, "No etcd member has told who the members are. Mend etcd first.")


def _versions(draft: Draft) -> None:
    for project, programs in (("kubernetes", [*SERVERS, "kubelet", "kube-proxy"]), ("etcd", ["etcd"])):
        found = defaultdict(set)
        for program in programs:
            for host, own in draft.running(program).items():
                if program == "kubelet" and host not in draft.nodes:
                    continue
                if not own["version"]:
                    draft.refuse(host, f"{TITLES[program]} does not tell its version. Name its image by a tag.")
                else:
                    found[own["version"]].add(host if project == "etcd" else f"{program} on {host}")
        if len(found) > 1:
            each = "; ".join(f"{version} for {listing(found[version], 4)}" for version in sorted(found))
            draft.refuse(CLUSTER, f"The cluster has several versions of {project}: {each}. Finish that upgrade first.")
        if found:
            version = next(iter(found))
            draft.want(CLUSTER, f"{project}_version", version)
            draft.keep(CLUSTER, f"{'etcd' if project == 'etcd' else 'Kubernetes'} stays at {version}.")


def _runtime(draft: Draft) -> None:
    images = Counter(filter(None, (draft.readings[host]["runtime"]["pause_image"] for host in draft.nodes)))
    if images:
        draft.want(CLUSTER, "pause_image", images.most_common(1)[0][0], is_free=True)
    draft.keep(CLUSTER, "The Nodes keep their names, addresses, labels and taints, and their containers keep running.")
    draft.keep(CLUSTER, "containerd and its configuration stay yours. A host that joins later gets Slipway's.")
    draft.replace(CLUSTER, "The Nodes of the group worker get the label node-role.kubernetes.io/worker.")
    draft.keep(CLUSTER, "kubeadm's ConfigMaps stay, unused, and so do the rights of the group kubeadm:cluster-admins.")
    draft.replace(CLUSTER, "kubeadm's tokens no longer admit a node by themselves. Hosts join with Slipway's `join`.")
