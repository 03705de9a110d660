"""Virtual machines, which under emulation are many times slower than containers."""

from harness import workloads
from harness.lab import eventually

SECONDS = 600


def boot_id(lab, host):
    return lab.ssh(host, "cat /proc/sys/kernel/random/boot_id")


def reboot_itself(lab, host):
    before = boot_id(lab, host)
    lab.ssh(host, "systemd-run --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot")
    eventually(lambda: boot_id(lab, host) != before, f"{host} is back", SECONDS)


def start_pod(lab, name, node, **spec):
    pod = {"metadata": {"name": name}, "spec": workloads.pod_spec(nodeName=node, **spec)}
    workloads.apply(lab, {"apiVersion": "v1", "kind": "Pod", **pod})
    eventually(lambda: inside(lab, name, "hostname") == name, f"the pod {name} runs", SECONDS)


def inside(lab, pod, script):
    return lab.kubectl("exec", pod, "--", "sh", "-c", script).strip("\0\n")


def assert_talks(lab, pod):
    """With the pod `server`, which is on another node: by its Service's name, and back."""
    workloads.reaches(lab, pod, "server")
    address = lab.get("pod", pod)["status"]["podIP"]
    assert pod in inside(lab, "server", f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 20 {address} 8080")
