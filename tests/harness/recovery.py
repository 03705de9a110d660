"""What the tests of `recover` share."""

import contextlib
import json

JOURNAL = "journalctl -u etcd -u slipway-etcd-fence -o cat -n 25 | cut -c1-300; ls -l /var/lib/etcd/* /data/etcd/*"


@contextlib.contextmanager
def explained(lab, *hosts):
    try:
        yield
    except AssertionError:
        for host in hosts:
            print(f"== {host}\n{lab.ssh(host, JOURNAL, check=False)}")
        raise


def header(lab, host):
    return json.loads(lab.etcdctl(host, "get none --consistency s --write-out json"))["header"]


def states(lab, host, *units):
    return set(lab.ssh(host, f"systemctl is-active {' '.join(units)}", check=False).split())


def config_maps(lab, **options):
    return set(lab.kubectl("get", "configmaps", "--output=jsonpath={.items[*].metadata.name}", **options).split())
