"""What a host of a kubeadm or Kubespray cluster runs, with no secret and no change.

Files in YAML go to the controller as text, since hosts cannot parse them.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
from typing import Any
from urllib.parse import urlsplit

from ... import layout
from ...deadline import Deadline
from ..reconcile import ledger
from ..reconcile.probes import Http
from ..services.etcd_api import EtcdApi, Refused
from ..system import files
from . import keys, programs, running
from .running import Running

Json = dict[str, Any]

STATIC = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
MANIFESTS = f"{layout.CONFIG_DIR}/manifests"
# What kubeadm and Kubespray start the kubelet with.
KUBELET_MARKS = (f"{layout.KUBELET_DIR}/kubeadm-flags.env", f"{layout.CONFIG_DIR}/kubelet.env")
ETCD_MARKS = ("/etc/etcd.env", "/etc/systemd/system/etcd.service")
FLEX_VOLUMES = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
# Slipway's name their certificates by path, and kubeadm's hold them.
KUBECONFIGS = tuple(
    f"{layout.CONFIG_DIR}/{name}.conf" for name in ("admin", "controller-manager", "scheduler", "kubelet")
)
# kubeadm renews it, and Slipway does not.
SUPER_ADMIN = f"{layout.CONFIG_DIR}/super-admin.conf"


def is_there() -> bool:
    is_node = os.path.exists(layout.KUBELET_KUBECONFIG) and any(map(os.path.exists, KUBELET_MARKS))
    has_pods = any(os.path.exists(f"{MANIFESTS}/{program}.yaml") for program in STATIC)
    if not (is_node or has_pods or all(map(os.path.exists, ETCD_MARKS))):
        return False
    return not any(ledger.load(name) for name in ("kubelet", "etcd"))


def read(deadline: Deadline) -> Json | None:
    if not is_there():
        return None
    containers, kubelet = running.containers(), running.of_unit("kubelet")
    found = _cluster_programs(containers, kubelet)
    node = _kubelet(kubelet)
    listed = _manifests(node["static_pods"])
    manifests = {program: paths[0] for program, paths in listed.items()}
    own = {}
    for program, each in found.items():
        deadline.check(f"reading {program}")
        own[program] = programs.described(program, each, files.read_text(manifests.get(program, os.devnull)))
    return {
        "address": _flag(own, "kube-apiserver", "advertise-address"),
        "manifests": manifests,
        "twice": {program: paths for program, paths in listed.items() if len(paths) > 1},
        "programs": own,
        "etcd_unit": ("etcd" not in manifests and all(map(os.path.exists, ETCD_MARKS))) or _is_unit(found.get("etcd")),
        "etcd_folder": _flag(own, "etcd", "data-dir"),
        **_etcd(own),
        "has_kubelet": bool(node["server"]),
        "kubelet_server": node["server"],
        "kubelet": node,
        "has_proxy": "kube-proxy" in found and not _is_unit(found["kube-proxy"]),
        "proxy_config": _proxy_config(found.get("kube-proxy")),
        "verifies_kubelets": bool(_flag(own, "kube-apiserver", "kubelet-certificate-authority")),
        "keys": keys.found(own, node["ca"] if node["server"] else ""),
        "pki_dir": os.path.realpath(layout.PKI_DIR),
        "api_certificate": keys.public(_flag(own, "kube-apiserver", "tls-cert-file")),
        "etcd_certificate": keys.public(_flag(own, "etcd", "cert-file")),
        "runtime": _runtime(),
        **_other_pods([each for each in containers if each not in found.values()]),
        "has_flex_volumes": bool(glob.glob(f"{FLEX_VOLUMES}/*/*")),
        "has_swap": len(files.read_text("/proc/swaps").splitlines()) > 1,
    }


def _cluster_programs(containers: list[Running], kubelet: Running | None) -> dict[str, Running]:
    found = {"kubelet": kubelet, "etcd": running.of_unit("etcd"), "kube-proxy": running.of_unit("kube-proxy")}
    for each in containers:
        is_own = each.is_static if each.name in STATIC else each.name == "kube-proxy"
        if is_own and each.pod.startswith(f"kube-system/{each.name}-"):
            found[each.name] = each
    return {program: each for program, each in sorted(found.items()) if each}


def _is_unit(program: Running | None) -> bool:
    return program is not None and program.mounts is None


def _flag(own: dict[str, Json], program: str, name: str) -> str:
    return str(own.get(program, {}).get("flags", {}).get(name, [""])[-1])


def _value(key: str, text: str) -> str:
    """The last one, in YAML or JSON."""
    found = re.findall(rf"""(?m)^[^#\n]*?(?<![\w-]){key}["']?[ \t]*:[ \t]*["']?([^\s"',}}]*)""", text)
    return str(found[-1]) if found else ""


def _kubelet(kubelet: Running | None) -> Json:
    given = {name: values[-1] for name, values in running.flags_in(kubelet.words[1:] if kubelet else []).items()}
    config = given.get("config", "")
    drop_ins = (
        glob.glob(f"{glob.escape(given['config-dir'])}/**/*.conf", recursive=True) if "config-dir" in given else []
    )
    texts = [files.read_text(path) for path in filter(None, (config, *sorted(drop_ins)))]

    def path(key: str, flag: str) -> str:
        named = _value(key, "\n".join(texts))
        return given.get(flag) or (named and os.path.join(os.path.dirname(config), named))

    # One that is down has no flags, and one that only runs an external etcd has no kubeconfig.
    kubeconfig = given.get("kubeconfig", "") if kubelet else layout.KUBELET_KUBECONFIG
    resolver, ca = path("resolvConf", "resolv-conf") or "/etc/resolv.conf", path("clientCAFile", "client-ca-file")
    is_secret = any(re.search(rf"(?m)^[^#\n]*(staticPodURLHeader|{programs.LOGIN})", text) for text in texts)
    return {
        "server": _value("server", files.read_text(kubeconfig)) if kubeconfig else "",
        "config_path": config,
        "configs": None if is_secret else texts,
        "static_pods": path("staticPodPath", "pod-manifest-path") or MANIFESTS,
        "ca": ca or layout.CA,
        "files": {each: about for each in (resolver, ca) if each and (about := programs.file(each))},
        "nameservers": re.findall(r"(?m)^nameserver\s+(\S+)", files.read_text(resolver)),
        "certificate": keys.public(layout.KUBELET_CLIENT_CERTIFICATE),
    }


def _manifests(folder: str) -> dict[str, list[str]]:
    """The kubelet reads every file there that is not hidden, a copy named `.bak` too."""
    texts = {
        path: files.read_text(path) for path in sorted(glob.glob(f"{glob.escape(folder)}/*")) if os.path.isfile(path)
    }
    found = {}
    for program in STATIC:
        usual, label = f"{folder}/{program}.yaml", rf"""\bcomponent["']?:\s*["']?{program}["']?\s*[,}}\n]"""
        paths = [path for path, text in texts.items() if path == usual or re.search(label, text)]
        if paths:
            found[program] = sorted(paths, key=usual.__ne__)
    return found


def _proxy_config(proxy: Running | None) -> str:
    """As its pod has it, so that it is still known once the DaemonSet is gone."""
    named = running.flags_in(proxy.words[1:]).get("config") if proxy else None
    return files.read_text(proxy.source(named[-1]) or os.devnull) if proxy and named else ""


def _etcd(own: dict[str, Json]) -> Json:
    """kubeadm's and Kubespray's certificates for peers are those of clients too."""
    of_api = [_flag(own, "kube-apiserver", f"etcd-{name}file") for name in ("ca", "cert", "key")]
    of_peer = [_flag(own, "etcd", name) for name in ("trusted-ca-file", "peer-cert-file", "peer-key-file")]
    client = next((each for each in (of_api, of_peer) if all(map(os.path.isfile, each))), None)
    found: Json = {"etcd_client": client, "etcd_members": None, "etcd_fault": ""}
    urls = _flag(own, "etcd", "advertise-client-urls") or _flag(own, "kube-apiserver", "etcd-servers")
    addresses = [urlsplit(url).hostname or "" for url in urls.split(",")]
    if client is None:
        return found
    if "etcd" in own:
        found["etcd_fault"] = Http(addresses[0], layout.ETCD_CLIENT_PORT, "/health", True, *client).problem() or ""
    with contextlib.suppress(Refused, OSError):
        found["etcd_members"] = {
            urlsplit(each.peer_urls[0]).hostname: {"name": each.name, "learner": each.learner}
            for each in EtcdApi(addresses, *client).members(agreed=False)
        }
    return found


def _runtime() -> Json:
    containerd = running.of_unit("containerd")
    if containerd is None:
        return {"ctr": shutil.which("ctr") or "", "pause_image": ""}
    given = running.flags_in(containerd.words[1:])
    config = [f"--config={path}" for path in given.get("config", given.get("c", []))[-1:]]
    dump = containerd.answer(*config, "config", "dump") or ""
    pause = re.search(r"""(?m)^\s*sandbox(?:_image)? = ["']([^"']+)""", dump)
    folder = os.path.dirname(os.path.realpath(f"/proc/{containerd.pid}/exe"))
    ctr = shutil.which("ctr", path=f"{folder}:{layout.SYSTEM_PATH}")
    return {"ctr": ctr or "", "pause_image": pause.group(1) if pause else ""}


def _other_pods(containers: list[Running]) -> Json:
    pki = os.path.realpath(layout.PKI_DIR)
    lacking = {
        (each.pod, source)
        for each in containers
        for source in (each.mounts or {}).values()
        if source == SUPER_ADMIN
        or (source in KUBECONFIGS and os.path.realpath(each.source(layout.CA) or "/") != f"{pki}/ca.crt")
    }
    return {
        "static_pods": sorted({each.pod for each in containers if each.is_static}),
        # Pairs of a pod and a kubeconfig that it mounts and could not go on with.
        "borrowers": sorted(map(list, lacking)),
    }
