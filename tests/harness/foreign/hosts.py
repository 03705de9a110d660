"""Bringing a bare host to where kubeadm can start."""

import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

from labkit import kubeadm

from harness.foreign import supplies
from harness.lab import LAB

INCOMING = "/var/cache/incoming"
SYSCTLS = "/etc/sysctl.d/k8s.conf"
APT = "DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends -o Dpkg::Options::=--force-confold"


def side_by_side(*jobs):
    with ThreadPoolExecutor(len(jobs) or 1) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def pipe(host, source, script):
    """The file is the script's standard input."""
    with open(source, "rb") as file:
        done = subprocess.run([LAB, "ssh", host, script], stdin=file, capture_output=True, timeout=300, check=False)
    assert not done.returncode, f"{host}: {script}: {done.stderr[-2000:]}"


def send_programs(host, *programs, folder="/usr/local/bin"):
    for program in programs:
        pipe(host, program, f"cat > {folder}/{program.name} && chmod 755 {folder}/{program.name}")


def write(lab, host, files, mode="644"):
    script = "".join(
        f"mkdir -p {PurePosixPath(path).parent}; printf %s {shlex.quote(text)} > {path}; chmod {mode} {path}\n"
        for path, text in files.items()
    )
    lab.ssh(host, "bash -es", stdin=script)


def install(lab, host, *packages, options=""):
    """Names from the lab's repository, and files."""
    files = [each for each in packages if not isinstance(each, str)]
    for file in files:
        pipe(
            host, file, f"mkdir -p {INCOMING}; cat > {INCOMING}/{file.name.partition('_')[0].removesuffix('.deb')}.deb"
        )
    wanted = [each for each in packages if isinstance(each, str)] + [f"{INCOMING}/*.deb"] * bool(files)
    lab.ssh(host, f"set -e; trap 'rm -rf {INCOMING}' EXIT; {APT} update; {APT} {options} install {' '.join(wanted)}")


def configure(lab, host, sysctls=None):
    """Before containerd is installed."""
    settings = {**kubeadm.SYSCTLS, **(sysctls or {})}
    files = {
        "/etc/containerd/config.toml": kubeadm.CONTAINERD_CONFIG,
        SYSCTLS: "".join(f"{name} = {value}\n" for name, value in settings.items()),
    }
    write(lab, host, files)
    lab.ssh(host, f"sysctl --load {SYSCTLS}")


def load_images(lab, host, version, *programs):
    """Those of every node, and of these programs."""
    lab.ssh(host, "systemctl enable --now containerd")
    own = [supplies.archives(version) / f"{name}.tar" for name in ("kube-proxy", *programs)]
    for archive in (*lab.defaults["slipway_images"], lab.artifact("coredns.tar"), *own):
        pipe(host, archive, "ctr --namespace=k8s.io images import -")
