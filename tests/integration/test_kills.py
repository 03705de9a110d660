"""A run that is killed anywhere is finished by the same command, even if that is killed in its turn.

A cluster goes through its whole life until there have been SLIPWAY_KILLS kills. SLIPWAY_KILL_SEED chooses their points.
"""

import os
import tarfile

import pytest
from harness import workloads
from harness.inspection import existing
from harness.killing import finish_despite_kills
from harness.lab import OUTPUT

pytestmark = pytest.mark.full
LAB_OPTIONS = ("--control-plane", "2", "--workers", "1")
HOSTS = ("cp1", "cp2", "w1")
KILLS = int(os.environ.get("SLIPWAY_KILLS", "10"))
SEED = os.environ.get("SLIPWAY_KILL_SEED", "slipway")
# About this many steps of a life can be hit. The others pass while a kill waits.
STEPS = 160
MOST_LIVES = 3 + KILLS // STEPS
KEYS = "cd /etc/kubernetes; sha256sum pki/sa.key pki/sa.pub encryption-config.yaml"
PATCH = """\
- ansible.builtin.file: {path: /srv/patched, state: touch}
- ansible.builtin.file: {path: /run/reboot-required, state: touch}
  when: inventory_hostname == "w1"
"""


class Life:
    def __init__(self, lab, folder, seed):
        self.lab, self.folder, self.seed, self.kills = lab, folder, seed, {}

    def survive(self, playbook, **variables):
        share = min(0.8, KILLS / STEPS)
        self.kills[playbook] = len(finish_despite_kills(self.lab, playbook, self.seed, share, **variables))

    def assert_serves(self, *members):
        assert self.lab.etcd_members(members[0]) == list(members)
        assert self.lab.ready_nodes() == {*members, "w1"}
        assert not [node for node in self.lab.get("nodes")["items"] if node["spec"].get("unschedulable")]
        for server in members:
            assert self.lab.get("secret", "kept", server=server)["data"] == {"word": "a2VwdA=="}

    def deploy(self):
        self.lab.power("replace", *HOSTS)
        self.lab.arrange(control_plane=["cp1"], worker=["w1"])
        self.survive("site")
        self.lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=kept")
        self.assert_serves("cp1")

    def join(self):
        self.lab.arrange(control_plane=["cp1", "cp2"], worker=["w1"])
        self.survive("join", nodes="cp2")
        self.assert_serves("cp1", "cp2")

    def rotate_keys(self):
        before = self.lab.ssh("cp1", KEYS).splitlines()
        self.survive("rotate_keys", confirm="slipway")
        assert not set(before) & set(self.lab.ssh("cp1", KEYS).splitlines())
        assert self.lab.ssh("cp1", KEYS) == self.lab.ssh("cp2", KEYS)
        assert self.lab.ssh("cp1", "grep -c BEGIN /etc/kubernetes/pki/sa.pub") == "1"
        self.assert_serves("cp1", "cp2")

    def maintain(self):
        (self.folder / "patch.yml").write_text(PATCH)
        self.survive("maintain", nodes="all", maintain_tasks=str(self.folder / "patch.yml"))
        for host in HOSTS:
            assert existing(self.lab, host, "/srv/patched", "/run/reboot-required") == ["/srv/patched"]
        self.assert_serves("cp1", "cp2")

    def diagnose(self):
        self.survive("diagnose")
        archives = list(OUTPUT.glob("*diagnose*"))
        assert archives
        for path in archives:
            with tarfile.open(path) as archive:
                assert any("/w1/" in name for name in archive.getnames())
            path.unlink()

    def recover(self):
        self.lab.power("replace", "cp2")
        self.survive("recover", confirm="slipway")
        self.assert_serves("cp1", "cp2")

    def delete(self):
        self.survive("delete", nodes="cp1")
        homes = ["/var/lib/slipway", "/var/lib/etcd", "/etc/kubernetes"]
        assert [existing(self.lab, host, *homes) for host in ("cp1", "cp2")] == [[], homes]
        self.lab.arrange(control_plane=["cp2"], worker=["w1"])
        assert not self.lab.play("site").changed
        self.assert_serves("cp2")
        workloads.prove_pods(self.lab, "w1", "cp2")


def test_killed_runs_are_finished(lab, tmp_path):
    total = 0
    for number in range(MOST_LIVES):
        life = Life(lab, tmp_path, f"{SEED} {number}")
        for part in (life.deploy, life.join, life.rotate_keys, life.maintain, life.diagnose, life.recover, life.delete):
            part()
        print(f"Kills: {life.kills}")
        if (total := total + sum(life.kills.values())) >= KILLS:
            break
    assert total >= KILLS
