"""What a kubeadm cluster is made from, around the lab's programs: the packages and images of a release."""

import re
import shutil
from functools import partial
from pathlib import Path

from labkit import debian, images, machine, upstream
from labkit.cache import cached

from harness import flannel
from harness.lab import call

REGISTRY = "lab.local"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")
LIBRARIES = "usr/lib/x86_64-linux-gnu"
KUBELET_UNIT = """\
[Unit]
Description=The kubelet, from its package
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10
[Install]
WantedBy=multi-user.target
"""
DROP_IN = """\
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
--kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""
# The worst that a package may do at an upgrade.
POSTINST = """\
#!/bin/sh -e
systemctl daemon-reload
systemctl enable kubelet
systemctl try-restart kubelet
"""


def packages(version):
    """A folder with kubelet.deb, kubeadm.deb and kubernetes-cni.deb."""
    return _cached("kubeadm-packages", _pack_all, version)


def archives(version):
    """A folder with PROGRAM.tar, for the control plane, etcd and kube-proxy."""
    return _cached("kubeadm-images", _make_images, version)


def etcd_tag():
    return f"{debian.version_of(debian.fetch(), 'etcd-server')}-0"


def _cached(name, build, version):
    recipe = (debian.fetch(), *(Path(file).read_text() for file in (__file__, flannel.__file__)))
    return cached(f"{name}-{version}", recipe, partial(build, version))


def _pack_all(version, folder):
    programs, plugins = upstream.fetch_kubernetes(version), debian.fetch() / "unpacked/usr/lib/cni"
    kubelet = {
        "usr/bin/kubelet": programs / "kubelet",
        "usr/lib/systemd/system/kubelet.service": KUBELET_UNIT,
        "etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n",
        "etc/kubernetes/manifests/.kubelet-keep": "",
        "DEBIAN/conffiles": "/etc/default/kubelet\n",
        "DEBIAN/postinst": POSTINST,
    }
    kubeadm = {
        "usr/bin/kubeadm": programs / "kubeadm",
        "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": DROP_IN,
    }
    _pack(folder, "kubelet", version, kubelet, "iptables, kubernetes-cni")
    _pack(folder, "kubeadm", version, kubeadm)
    cni_version = debian.version_of(debian.fetch(), "containernetworking-plugins")
    _pack(folder, "kubernetes-cni", cni_version, {f"opt/cni/bin/{name}": plugins / name for name in CNI_PLUGINS})


def _pack(folder, name, version, files, depends="libc6"):
    fields = {
        "Package": name,
        "Version": f"{version}-1.1",
        "Architecture": machine.architecture(),
        "Depends": depends,
        "Maintainer": "The lab <lab@lab.local>",
        "Description": f"{name}, laid out as in Kubernetes' own package",
    }
    tree = folder / name
    for path, content in {**files, "DEBIAN/control": "".join(f"{k}: {v}\n" for k, v in fields.items())}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, tree / path)
        else:
            (tree / path).write_text(content)
            (tree / path).chmod(0o755 if content.startswith("#!") else 0o644)
    call("dpkg-deb", "--root-owner-group", "-Znone", "--build", str(tree), str(folder / f"{name}.deb"))
    shutil.rmtree(tree)


def _make_images(version, folder):
    programs, sources = upstream.fetch_kubernetes(version), debian.fetch()

    def add(name, tag, files):
        (folder / f"{name}.tar").write_bytes(images.of_files(f"{REGISTRY}/{name}:{tag}", files))

    for name in CONTROL_PLANE:
        add(name, f"v{version}", _linked(f"bin/{name}", programs / name))
    add("etcd", etcd_tag(), _linked("bin/etcd", sources / "unpacked/usr/bin/etcd"))
    proxy = _linked("usr/local/bin/kube-proxy", programs / "kube-proxy")
    add("kube-proxy", f"v{version}", {**proxy, **flannel.rule_tools(sources, folder / "debs")})
    shutil.rmtree(folder / "debs")


def _linked(path, program):
    """The program, and what it loads on a lab host."""
    libraries = debian.fetch() / "root" / LIBRARIES
    loader = libraries / "ld-linux-x86-64.so.2"
    loaded = call(str(loader), "--library-path", str(libraries), "--list", str(program)).stdout
    needed = {f"{LIBRARIES}/{name}": Path(found) for name, found in re.findall(r"\t(lib\S+) => (/\S+)", loaded)}
    return {path: program, f"lib64/{loader.name}": loader, **needed}
