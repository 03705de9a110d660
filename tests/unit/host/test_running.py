"""Reading what another installer has started."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption import programs
from ansible_collections.slipway.k8s.plugins.module_utils.host.adoption.running import Running, flags_in


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("--a=1=2 --b 2 --c --d=", {"a": ["1=2"], "b": ["2"], "c": ["true"], "d": [""]}),
        ("-v=1 -v 2 -v3", {"v": ["1", "2", "3"]}),
        (
            "--audit-log-path - --pod_max_pids -1 --last",
            {"audit-log-path": ["-"], "pod-max-pids": ["-1"], "last": ["true"]},
        ),
    ],
)
def test_flags_as_the_programs_take_them(line, found):
    assert flags_in(line.split()) == found


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ("/etc/a/b/c", "/srv/b/c"),
        ("/etc/a/bc", "/srv/a/bc"),
        ("etc/a/../a/b", "/srv/b"),
        ("/etc/other", ""),
        ("/scratch/log", ""),
    ],
)
def test_a_containers_path_on_the_host(inside, outside):
    mounts = {"/etc/a": "/srv/a", "/etc/a/b": "/srv/b", "/scratch": "/var/lib/kubelet/pods/1/volumes/scratch"}
    assert Running(1, [], {}, mounts).lasting(inside) == outside


class Etcd(Running):
    def answer(self, *words):
        return None if any(word.startswith("--home") for word in words) else "etcd Version: 3.5.16"


def test_only_the_variables_that_etcd_knows_become_flags():
    variables = {"ETCD_HOME": "/x", "ETCD_MAX_WALS": "9", "ETCD_NAME": "a", "ETCD_EMPTY": "", "ETCDCTL_API": "3"}
    found = programs.described("etcd", Etcd(1, ["etcd", "--name=b"], variables))
    assert (found["flags"], found["version"]) == ({"max-wals": ["9"], "name": ["b"]}, "3.5.16")
