"""Holding the hosts of a default cluster to the list of ports in docs/security.md. The controller is the outsider."""

import contextlib
import json
import re
import shlex
from pathlib import Path

from harness import workloads
from harness.lab import ROOT, eventually

ASKING = Path(__file__).with_name("asking.py")
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
HUB_ADDRESS, API_SERVICE, DNS_SERVICE = "169.254.2.1", "10.96.0.1", "10.96.0.10"
LISTENERS = r"""
ss -Hlntup | while read -r protocol _ _ _ place _ users; do
  pid=${users#*pid=}; pid=${pid%%,*}
  group=$(grep -ao -e 'kubepods' -e '[^/]*\.service$' /proc/$pid/cgroup | head -1)
  echo $protocol $place $group $(cat /proc/$pid/comm)
done
"""
UNITS = "systemctl list-units --no-legend --plain --type=service --state=running | cut -d' ' -f1"
PATHS = ("/", "/metrics", "/healthz", "/health", "/version", "/pods", "/debug/pprof/", "/api/v1/secrets")
# The page's words for what another machine gets -> whether an answer for a path keeps to them.
ALLOWED = {
    "Nothing": lambda path, answer: answer == "",
    "A TLS handshake": lambda path, answer: answer.startswith(("connected", "400 Client sent an HTTP request")),
    "Health": lambda path, answer: answer.startswith(("connected", "404")) or path == "/healthz",
    "401": lambda path, answer: answer.startswith(("connected", "400", "401", "404 404 page not found")),
    "Version and health": lambda path, answer: (
        answer.startswith(("connected", "400", "401", "403")) or path in ("/version", "/healthz")
    ),
}


def ask(lab, host, *requests, prefix=""):
    """From a host, or from the controller if that is None. `prefix` is a command that changes who asks."""
    if host is None:
        return json.loads(lab.run("python3", ASKING, json.dumps(requests)).stdout)
    return json.loads(
        lab.ssh(host, f"{prefix} python3 - {shlex.quote(json.dumps(requests))}", stdin=ASKING.read_text())
    )


def in_pod(lab, name):
    """The prefix for root in the network of one of the pods of `workloads`."""
    pid = f"$(for p in $(pgrep -x httpd); do grep -qxz HOSTNAME={name} /proc/$p/environ && echo $p; done | head -1)"
    return f"nsenter --net --target {pid}"


@contextlib.contextmanager
def routed(lab, host, *addresses):
    """The controller as a neighbour that takes the host for its gateway."""
    for address in addresses:
        lab.run("ip", "route", "replace", address, "via", lab.address(host))
    try:
        yield
    finally:
        for address in addresses:
            lab.run("ip", "route", "delete", address)


def listed():
    """(unit, protocol, port, address) -> what another machine gets."""
    section = (ROOT / "docs/security.md").read_text().partition("\n## Ports\n")[2].partition("\n#")[0]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in section.splitlines() if line[:1] == "|"]
    found = {}
    for ports, unit, _purpose, addresses, _users, outsider in rows[2:]:
        for port in ports.split(", "):
            number, _, protocol = port.partition("/")
            found.update({(unit, protocol or "tcp", number, each.lower()): outsider for each in addresses.split(", ")})
    return found


def listening(lab, host):
    names = {"127.0.0.1": "loopback", lab.address(host): "host", **dict.fromkeys(("*", "0.0.0.0", "::"), "all")}
    found = set()
    for protocol, place, group, program in map(str.split, lab.ssh(host, "bash -s", stdin=LISTENERS).splitlines()):
        address, port = re.fullmatch(r"\[?(.*?)\]?:(\d+)", place).groups()
        unit = program if group == "kubepods" else group.removesuffix(".service")
        if unit != "ssh":
            found.add((unit, protocol, "Any" if unit == "containerd" else port, names.get(address, address)))
    return found


def assert_as_listed(lab, *hosts):
    """What listens is listed, what is listed for a running unit listens, and an outsider gets no more than listed."""
    page = listed()
    for host in hosts:
        actual = listening(lab, host)
        units = {name.removesuffix(".service") for name in lab.ssh(host, UNITS).split()} | {key[0] for key in actual}
        is_edge = "slipway-hub-guard" in units and "kube-apiserver" not in units
        # An edge node's CoreDNS has no metrics, and its guard gives no passes.
        expected = {key for key in page if key[0] in units and not (is_edge and key[2] in ("9153", "1054"))}
        assert actual == expected, f"{host}: unlisted {actual - expected}, absent {expected - actual}"
        places = {"all": lab.address(host), "host": lab.address(host), "loopback": lab.address(host)}
        asked = [
            (key, {"address": places.get(key[3], key[3]), "port": int(key[2]), **request})
            for key in sorted(actual)
            # The same port may also listen on the host's address, which has its own row.
            if key[2] != "Any" and not (key[3] == "loopback" and (*key[:3], "host") in actual)
            for request in (
                [{"dns": "udp"}]
                if key[1] == "udp"
                else [{"path": path, "tls": tls} for path in PATHS for tls in (False, True)]
            )
        ]
        with routed(lab, host, *([HUB_ADDRESS] if "slipway-hub-relay" in units else [])):
            answers = ask(lab, None, *(request for _key, request in asked))
        for (key, request), answer in zip(asked, answers, strict=True):
            assert ALLOWED[page[key]](request.get("path"), answer), f"{host}: {key} gives {request} {answer[:200]!r}"


def dns_requests(address, port=1053, metrics=True, **more):
    kinds = [
        {"dns": "udp", "port": port},
        {"dns": "tcp", "port": port},
        *[{"path": "/metrics", "port": 9153}] * metrics,
    ]
    return [{"address": address, **kind, **more} for kind in kinds]


def assert_dns_is_the_clusters(lab, server, node, pod):
    """`server` runs CoreDNS on the host, and `pod` is on `node`, which is no edge node."""
    requests = [*dns_requests(lab.address(server)), *dns_requests(DNS_SERVICE, 53)]
    for prefix in ("", NOBODY, in_pod(lab, pod)):
        eventually(lambda prefix=prefix: all(ask(lab, node, *requests, prefix=prefix)), "the cluster gets answers", 60)
    with routed(lab, node, DNS_SERVICE):
        assert not any(ask(lab, None, *requests))


def give_secret(lab, node):
    """The pod `keeper`, and a Secret that only its node may read."""
    spec = workloads.pod_spec(nodeName=node)
    spec["containers"][0]["envFrom"] = [{"secretRef": {"name": "keeper"}}]
    common = {"apiVersion": "v1", "metadata": {"name": "keeper"}}
    secret = {**common, "kind": "Secret", "stringData": {"word": "kept"}}
    workloads.apply(lab, secret, {**common, "kind": "Pod", "spec": spec})
    lab.kubectl("wait", "pod/keeper", "--for=condition=Ready", "--timeout=60s")


def secret_requests(lab, node):
    """At every port of the hub, also under the kubelet's name and with a token that is none."""
    places = [("127.0.0.1", 10261), (HUB_ADDRESS, 10261), (HUB_ADDRESS, 10268), (lab.address(node), 10269)]
    request = {"path": "/api/v1/namespaces/default/secrets/keeper"}
    return [
        {
            **request,
            "address": address,
            "port": port,
            "tls": port != 10261,
            "headers": {"User-Agent": "kubelet", **more},
        }
        for more in ({}, {"Authorization": "Bearer none"})
        for address, port in places
    ]


def assert_hub_is_roots(lab, node, online=True):
    """After `give_secret`."""
    requests = secret_requests(lab, node)
    eventually(lambda: all("a2VwdA==" in each for each in ask(lab, node, *requests[:4])), "root reads the Secret", 60)
    requests += [{**each, "address": API_SERVICE, "port": 443} for each in requests if each["port"] == 10268]
    requests.append({"address": "127.0.0.1", "port": 10267, "path": "/pods"})
    for prefix in (NOBODY, in_pod(lab, "keeper")):
        for request, answer in zip(requests, ask(lab, node, *requests, prefix=prefix), strict=True):
            refusals = ("401", "403") if online else ("connected",)
            is_relayed = request["port"] in (10268, 443)
            assert answer.startswith(refusals) if is_relayed else not answer, (prefix, request, answer[:300])
    with routed(lab, node, HUB_ADDRESS):
        assert not any(
            ask(lab, None, *(each for each in requests if each["port"] != 443 and each["address"] != "127.0.0.1"))
        )


def assert_pods_are_themselves(lab, node):
    """At the hub's address and at the API's Service, verified as a pod's client does."""
    token = lab.kubectl("create", "token", "default")
    request = {
        "tls": True,
        "ca": lab.ssh(node, "cat /etc/kubernetes/pki/ca.crt"),
        "headers": {"Authorization": f"Bearer {token}"},
    }
    requests = [
        {**request, "address": address, "port": port, "path": path}
        for address, port in ((HUB_ADDRESS, 10268), (API_SERVICE, 443))
        for path in ("/api", "/api/v1/services")
    ]
    for prefix in (NOBODY, in_pod(lab, "keeper")):
        answers = ask(lab, node, *requests, prefix=prefix)
        assert [each[:3] for each in answers] == ["200", "403"] * 2, answers
        assert all("system:serviceaccount:default:default" in each for each in answers[1::2])
