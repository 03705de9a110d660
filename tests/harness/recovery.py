"""What the tests of `recover` share."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time

from harness.lab import ROOT

JOURNAL = "journalctl -u etcd -u slipway-etcd-fence -o cat -n 25 | cut -c1-300; ls -l /var/lib/etcd/* /data/etcd/*"


@contextlib.contextmanager
def explained(lab, *hosts):
    try:
        yield
    except AssertionError:
        for host in hosts:
            print(f"== {host}\n{lab.ssh(host, JOURNAL, check=False)}")
        raise


def kill_at(lab, task, seconds, playbook, **variables):
    command, seen = lab.command(playbook, **variables), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, start_new_session=True) as run:
        limit = threading.Timer(600, run.terminate)
        limit.start()
        reached = any(seen.append(line) or (line.startswith("TASK") and task in line) for line in run.stdout)
        limit.cancel()
        assert reached, f"{playbook} ended before the task {task!r}:\n{''.join(seen)[-6000:]}"
        time.sleep(seconds)
        os.killpg(run.pid, signal.SIGKILL)


def header(lab, host):
    return json.loads(lab.etcdctl(host, "get none --consistency s --write-out json"))["header"]


def states(lab, host, *units):
    return set(lab.ssh(host, f"systemctl is-active {' '.join(units)}", check=False).split())


def config_maps(lab, **options):
    return set(lab.kubectl("get", "configmaps", "--output=jsonpath={.items[*].metadata.name}", **options).split())
