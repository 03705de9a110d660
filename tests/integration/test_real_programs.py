"""What Slipway holds to be true of each version, asked of the real programs. These need no lab."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import containerd_config, layout
from ansible_collections.slipway.k8s.plugins.module_utils.components import coredns, etcd, runtime
from ansible_collections.slipway.k8s.plugins.module_utils.components.pieces import hub_clients, registries
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.host.reconcile.probes import Resolves
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import kubelet
from ansible_collections.slipway.k8s.plugins.module_utils.host.services.containerd import objections
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import retired_flags as retired
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.runtime import RESERVED, parse_config
from harness import programs
from labkit import debian, upstream

pytestmark = pytest.mark.full


def said(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60, check=False
    ).stdout


def whole_flags(program):
    return sorted(name for names in retired.FLAGS[program].values() for name in names.split() if "=" not in name)


@pytest.mark.parametrize("version", upstream.KUBERNETES_VERSIONS)
@pytest.mark.parametrize("program", sorted(set(retired.FLAGS) - {"etcd"}))
def test_kubernetes_lacks_just_the_flags_that_are_retired_by_its_version(program, version):
    path, names = upstream.fetch_kubernetes(version) / program, whole_flags(program)
    unknown = [name for name in names if f"unknown flag: --{name}" in said(path, f"--{name}=1", "--help")]
    assert unknown == [name for name in names if retired.lists(retired.FLAGS[program], name, version)]


@pytest.mark.parametrize("version", upstream.KUBERNETES_VERSIONS)
@pytest.mark.parametrize("program", ["kubelet", "kube-proxy"])
def test_no_gate_that_kubernetes_offers_is_refused(program, version):
    lines = said(upstream.fetch_kubernetes(version) / program, "--help").splitlines()
    offered = {line.partition("=")[0].strip() for line in lines if "=true|false (" in line}
    assert hub_clients.GATE in offered
    for table in (retired.GATES, *retired.LOCKED_AGAINST.values()):
        assert not [gate for gate in offered if retired.lists(table, gate, version)]


@pytest.mark.parametrize("version", upstream.KUBERNETES_VERSIONS)
def test_the_version_of_anothers_kubelet_is_read_from_its_start_line(version):
    assert kubelet.version(f"{upstream.fetch_kubernetes(version)}/kubelet $KUBELET_ARGS") == version


@pytest.mark.parametrize(("series", "following"), [("3.5", "3.6"), ("3.6", "3.7")])
def test_etcd_takes_slipways_flags_and_lacks_just_the_retired_ones(series, following):
    folder = programs.release("etcd", series)
    # What is retired later may not have been there yet.
    names = [name for name in whole_flags("etcd") if retired.lists(retired.FLAGS["etcd"], name, following)]
    (member,) = etcd.components(etcd.Spec("a", {"a": "127.0.0.1"}, folder.name))
    assert said(folder / "etcd", *member.unit.commands[0][1:], "--version").startswith(f"etcd Version: {series}")
    unknown = [name for name in names if "not defined" in said(folder / "etcd", f"--{name}=1", "--version")]
    assert unknown == [name for name in names if retired.lists(retired.FLAGS["etcd"], name, folder.name)]


def leaves(table, path=()):
    for key, value in table.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


def test_containerd_2_loads_every_setting_that_slipway_writes(tmp_path):
    folder = programs.release("containerd", "2.3")
    spec = runtime.Spec("1.9.1", folder.name, "1.5.1", "near/pause:1", restrict_oom_score=True, confined=True)
    (text,) = (file.content for each in runtime.components(spec) for file in each.files if file.path == runtime.CONFIG)
    text += registries.logins(folder.name, {"near": ("ann", "secret")})
    (tmp_path / "config.toml").write_text(text)
    command = [folder / "containerd", "--config", tmp_path / "config.toml", "config", "dump"]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    loaded = dict(leaves(tomllib.loads(dumped.stdout)))
    written = {path: value for path, value in leaves(tomllib.loads(text)) if path != ("version",)}
    assert {path: loaded.get(path) for path in written} == written
    assert "unknown key" not in dumped.stderr


@pytest.fixture(params=["Debian's", "2.3"])
def containerd(request):
    """Its path and its version."""
    if request.param == "2.3":
        folder = programs.release("containerd", "2.3")
        return str(folder / "containerd"), folder.name
    return str(debian.fetch() / "unpacked/usr/bin/containerd"), debian.version_of(debian.fetch(), "containerd")


def test_containerd_takes_its_own_defaults_and_the_names_of_either_version(containerd):
    defaults = dict(leaves(tomllib.loads(said(containerd[0], "config", "default"))))
    free = {key: value for key, value in defaults.items() if containerd_config.modern(key) not in RESERVED}
    given = {containerd_config.spelled(key): value for key, value in free.items()}
    assert len(given) > 100
    assert list(objections(*containerd, parse_config(given))) == []
    old = {"containerd": {"snapshotter": "native", "runtimes": {"x": {"sandbox_mode": "podsandbox"}}}}
    new = {"io.containerd.cri.v1.images": {"max_concurrent_downloads": 9}}
    both = {"plugins": {"io.containerd.grpc.v1.cri": old, **new}, "metrics": {"address": "127.0.0.1:1338"}}
    assert list(objections(*containerd, parse_config(both))) == []


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("oom_scor", "ignore oom_scor (the nearest is oom_score)"),
        ("metrics.adress", "ignore metrics.adress"),
        ("plugins.io.containerd.grpc.v1.cri.enable_cid", "enable_cdi)"),
        ("plugins.io.containerd.cri.v1.runtime.snapshotter", "snapshotter)"),
        ("plugins.io.containerd.cri.v1.runtime.containerd.runtimes.x.pod_annotation", "x.pod_annotations)"),
        ("plugins.io.containerd.nothing.v1.x.y", "would ignore"),
        ("timeouts.io.containerd.timeout.nothing", "would ignore"),
        ("plugins.io.containerd.grpc.v1.cri.max_concurrent_downloads", "rejects it"),
    ],
)
def test_what_containerd_would_ignore_or_reject_is_found(containerd, key, words):
    (objection,) = objections(*containerd, parse_config({key: "1s"}))
    assert words in objection


class OfflineHub(BaseHTTPRequestHandler):
    """As yurthub without its API servers: a list comes from the cache, and a watch stays open and silent."""

    SERVICE = {  # noqa: RUF012
        "metadata": {"name": "kubernetes", "namespace": "default"},
        "spec": {"clusterIP": "10.96.0.1", "clusterIPs": ["10.96.0.1"], "ports": [{"port": 443}]},
    }
    CACHE = {  # noqa: RUF012
        "services": ("v1", "ServiceList", [SERVICE]),
        "namespaces": ("v1", "NamespaceList", [{"metadata": {"name": "default"}}]),
        "endpointslices": ("discovery.k8s.io/v1", "EndpointSliceList", []),
    }

    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "watch=true" in self.path:
            self.server.ended.wait(120)
            return
        api, kind, items = self.CACHE[urlsplit(self.path).path.rpartition("/")[2]]
        listed = {"apiVersion": api, "kind": kind, "metadata": {"resourceVersion": "1"}, "items": items}
        self.wfile.write(json.dumps(listed).encode())


@contextlib.contextmanager
def edge_dns(folder, as_slipway_runs_it):
    """Its port, and the requests that the hub has had."""
    release = programs.release("coredns", "1.14")
    server = coredns.components(coredns.Spec("edge", version=release.name, address="127.0.0.1", pod_cidr="10.0.0.0/8"))[
        -1
    ]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ThreadingHTTPServer(("127.0.0.1", 0), OfflineHub) as hub:
        hub.asked, hub.ended = [], threading.Event()
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        text = server.files[0].content.replace(layout.HUB_URL, f"http://127.0.0.1:{hub.server_port}")
        (folder / "Corefile").write_text(text.replace(f":{coredns.HOST_PORT} ", f":{port} "))
        variables = dict([server.unit.settings["Environment"].split("=")] if as_slipway_runs_it else [])
        command = [release / "coredns", "-conf", folder / "Corefile"]
        with subprocess.Popen(command, env={"PATH": os.defpath, **variables}) as process:
            try:
                yield port, hub.asked
            finally:
                process.kill()
                hub.ended.set()
                hub.shutdown()


def test_an_edge_nodes_dns_starts_from_an_offline_hub(tmp_path):
    with edge_dns(tmp_path, as_slipway_runs_it=True) as (port, asked):
        Deadline(60).wait("an answer", Resolves("127.0.0.1", port, "kubernetes.default.svc.cluster.local").problem)
    assert not [path for path in asked if "sendInitialEvents" in path]


def test_left_to_itself_it_would_ask_only_for_what_an_offline_hub_never_sends(tmp_path):
    with edge_dns(tmp_path, as_slipway_runs_it=False) as (_port, asked):
        Deadline(60).wait("its requests", lambda: None if len(asked) >= len(OfflineHub.CACHE) else "too few")
        assert all("sendInitialEvents=true" in path for path in asked)
