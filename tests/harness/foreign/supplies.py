"""What a kubeadm cluster is made from, around the lab's programs: the packages and images of a release."""

import shutil
from functools import partial
from pathlib import Path

from labkit import debian, kubeadm, machine, upstream
from labkit.cache import cached

from harness import flannel
from harness.lab import call

CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")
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


def _cached(name, build, version):
    recipe = (debian.fetch(), *(Path(file).read_text() for file in (__file__, flannel.__file__, kubeadm.__file__)))
    return cached(f"{name}-{version}", recipe, partial(build, version))


def _pack_all(version, folder):
    programs, plugins = upstream.fetch_kubernetes(version), debian.fetch() / "unpacked/usr/lib/cni"
    kubelet = {
        "usr/bin/kubelet": programs / "kubelet",
        "usr/lib/systemd/system/kubelet.service": kubeadm.KUBELET_UNIT,
        "etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n",
        "etc/kubernetes/manifests/.kubelet-keep": "",
        "DEBIAN/conffiles": "/etc/default/kubelet\n",
        "DEBIAN/postinst": POSTINST,
    }
    tool = {
        "usr/bin/kubeadm": programs / "kubeadm",
        "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": kubeadm.DROP_IN,
    }
    _pack(folder, "kubelet", version, kubelet, "iptables, kubernetes-cni")
    _pack(folder, "kubeadm", version, tool)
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
    kubeadm.write_images(version, folder)
    proxy = kubeadm.linked("usr/local/bin/kube-proxy", upstream.fetch_kubernetes(version) / "kube-proxy")
    tools = flannel.rule_tools(debian.fetch(), folder / "debs")
    kubeadm.write_image(folder, "kube-proxy", f"v{version}", {**proxy, **tools})
    shutil.rmtree(folder / "debs")
