"""What `recover` reads of etcd and does to its data, against the real program on loopback."""

import base64
import contextlib
import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.agents import archive, fence, wal
from ansible_collections.slipway.k8s.plugins.module_utils.components import etcd
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.records import identity
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import etcd_log, etcd_replay
from ansible_collections.slipway.k8s.plugins.module_utils.host.services.etcd_api import EtcdApi, Refused
from ansible_collections.slipway.k8s.plugins.module_utils.named_call import Arguments
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.backups import restore
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.etcd import etcd_survey, etcd_upkeep, recover
from harness import programs
from harness.control_plane import running
from harness.lab import call, eventually
from labkit import debian

pytestmark = pytest.mark.full

KEPT = "before-restore-20260101T000000Z.tar.gz"
REVISION, EPOCH = 10**14, 10**9
KEY = fence.key_of("cluster-1")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Members:
    """etcd's ports are fixed, so each member has an address of its own."""

    def __init__(self, folder, tools, stack):
        self.folder, self.tools, self.stack, self.processes = folder, tools, stack, {}
        self.addresses = {name: f"127.23.{os.getpid() % 250}.{number}" for number, name in enumerate("abcd", 1)}
        names = ",".join(f"IP:{each}" for each in ("127.0.0.1", *self.addresses.values()))
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd -days 1"
        ca, certificate, key = self.credentials = etcd.client_files(str(folder))
        call(*request.split(), "-addext", f"subjectAltName={names}", "-out", certificate, "-keyout", key)
        for source, target in ((certificate, ca), (certificate, folder / "peer.crt"), (key, folder / "peer.key")):
            shutil.copy(source, target)

    def start(self, name, *flags, among="abc"):
        address, (ca, certificate, key) = self.addresses[name], self.credentials
        peers = ",".join(f"{each}={etcd.peer_url(self.addresses[each])}" for each in among)
        words = [f"--name={name}", f"--data-dir={self.folder / name}", f"--initial-cluster={peers}"]
        words += [f"--{flag}-client-urls=https://{address}:2379" for flag in ("listen", "advertise")]
        words += [f"--{flag}-peer-urls={etcd.peer_url(address)}" for flag in ("listen", "initial-advertise")]
        for side in ("", "peer-"):
            words += [f"--{side}trusted-ca-file={ca}", f"--{side}cert-file={certificate}", f"--{side}key-file={key}"]
            words += [f"--{side}client-cert-auth"]
        log = self.folder / f"{name}.log"
        self.processes[name] = self.stack.enter_context(running(log, self.tools / "etcd", *words, *flags))

    def kill(self, *names):
        for name in names:
            self.processes[name].kill()
            self.processes[name].wait()

    def api(self, name):
        return EtcdApi([self.addresses[name]], *self.credentials)

    def ready(self, *names):
        for name in names:
            self.api(name).await_members(Deadline(60))

    def put(self, name, key, value="x"):
        return self.api(name).call("kv/put", {"key": encoded(key), "value": encoded(value)}, seconds=30)

    def keys(self, name):
        answer = self.api(name).call("kv/range", {"key": encoded("k"), "range_end": encoded("l"), "keys_only": True})
        return {base64.b64decode(each["key"]).decode() for each in answer.get("kvs", [])}

    def member(self, name):
        return str(self.folder / name / "member")

    def found(self, name, monkeypatch):
        """The member goes on alone, with all of its log."""
        self.as_host(name, monkeypatch)
        end = etcd_log.end_of(self.member(name))
        params = Arguments(name=name, members={name: self.addresses[name]}, end=[end.term, end.index], epoch=EPOCH)
        params.update(cluster_token=secrets.token_hex(), revision=REVISION, keep_as={"name": KEPT, "versions": {}})
        for stage in (recover._hold, recover._unpack, recover._swap):
            stage(Call(Arguments(params, secrets='{"keys": {}}'), False, False, Deadline(120)))
        with (self.folder / "backups" / KEPT).open("rb") as kept:
            assert 0 < archive.read(kept)[0]["revision"] < REVISION
        end = etcd_log.end_of(self.member(name))
        assert [end.term, end.index] == [1, 1]
        self.start(name, among=name)
        self.ready(name)

    def as_host(self, name, monkeypatch):
        """It has no units, and all its files are in the test's folder."""
        monkeypatch.setattr(restore.etcd_data, "folder", lambda: str(self.folder / name))
        monkeypatch.setattr(restore.etcd_data, "is_there", lambda: True)
        monkeypatch.setattr(restore.ledger, "load", lambda _name: None)
        monkeypatch.setattr(restore, "tool", lambda tool: str(self.tools / tool))
        monkeypatch.setattr(restore, "UNFINISHED", str(self.folder / "restoring"))
        monkeypatch.setattr(layout, "BACKUP_DIR", str(self.folder / "backups"))
        monkeypatch.setattr(identity, "PATH", str(self.folder / "record"))
        (self.folder / "record").write_text('{"id": "1", "name": "a", "fixed": {}, "manages_etcd": true}')

    def is_outdated(self, name, key=KEY):
        peers = [address for other, address in self.addresses.items() if other != name]
        settings = {"address": self.addresses[name], "peers": peers, "key": key, "credentials": self.credentials}
        return fence.is_outdated({**settings, "placement": "", "folder": str(self.folder / name)})


@pytest.fixture(params=["packaged", "3.6"])
def members(request, tmp_path):
    tools = debian.fetch() / "unpacked/usr/bin" if request.param == "packaged" else programs.release("etcd", "3.6")
    with contextlib.ExitStack() as stack:
        yield Members(tmp_path, tools, stack)


def three(members, *flags):
    """Returns the leader and the followers."""
    for name in "abc":
        members.start(name, *flags)
    members.ready(*"abc")
    return sorted("abc", key=lambda name: not members.api(name).status(members.addresses[name])["leads"])


def test_writes_come_back_that_only_a_followers_log_had_and_the_old_members_are_fenced(members, monkeypatch):
    leader, survivor, third = three(members, "--backend-batch-interval=1h")
    members.processes[third].send_signal(signal.SIGSTOP)
    written = {f"k{number}" for number in range(30)}
    seen = max(int(members.put(leader, key)["header"]["revision"]) for key in written)
    members.kill(survivor, leader, third)
    end = etcd_log.end_of(members.member(survivor))
    assert end.commit < end.index, "the follower has not noted the last commit"
    assert etcd_log.end_of(members.member(third)).index < end.index

    # The others are back, with a quorum of their own.
    for name in (leader, third):
        members.start(name)
    members.ready(leader, third)
    members.put(leader, "k-of-the-old")
    assert not members.is_outdated(leader)
    members.as_host(leader, monkeypatch)
    with pytest.raises(SlipwayError, match="may have a quorum again"):
        recover._hold(Call({"end": [end.term, end.index]}, False, False, Deadline(60)))
    members.found(survivor, monkeypatch)
    assert members.keys(survivor) == written
    assert members.api(survivor).status(members.addresses[survivor])["revision"] == REVISION
    with pytest.raises(Refused, match="compacted"):
        members.api(survivor).call("kv/range", {"key": encoded("k0"), "revision": seen})

    assert not members.is_outdated(survivor)
    assert not members.is_outdated(leader, fence.key_of("another cluster with the same CA"))
    members.kill(third)
    assert members.is_outdated(leader) and members.is_outdated(third)
    assert not members.is_outdated(survivor)
    members.kill(survivor)
    assert members.is_outdated(third), "it remembers"
    assert (
        fence.origin(members.member(third))["outdated_by"] == fence.origin(members.member(survivor))["epoch"] == EPOCH
    )


def test_a_learner_can_be_the_survivor_and_tells_who_the_members_are(members, monkeypatch):
    members.start("a", "--snapshot-count=5", among="a")
    members.ready("a")
    members.put("a", "k1")
    members.api("a").call(
        "cluster/member/add", {"peerURLs": [etcd.peer_url(members.addresses["b"])], "isLearner": True}
    )
    members.start("b", "--initial-cluster-state=existing", among="ab")
    eventually(lambda: fence.ask(members.addresses["b"], members.credentials, KEY), "the learner")
    members.put("a", "k2")
    eventually(lambda: len({etcd_log.end_of(members.member(name)).index for name in "ab"}) == 1, "its log")
    members.kill("a", "b")

    members.start("b", among="ab")
    monkeypatch.setattr(etcd, "PKI_DIR", str(members.folder))
    listed = eventually(lambda: etcd_survey._own_members(members.addresses["b"]), "its list")
    assert sorted((each["name"], each["learner"]) for each in listed.values()) == [("a", False), ("b", True)]
    assert etcd_survey._quorum(members.addresses["b"], members.credentials, KEY) is None
    members.kill("b")
    members.as_host("b", monkeypatch)
    held = {"end": etcd_survey._log(members.member("b"))["end"], "known": {"members": listed, "suspect": False}}
    recover._hold(Call(held, False, False, Deadline(60)))
    assert etcd_survey._log(members.member("b"))["members"] == listed
    members.found("b", monkeypatch)
    assert members.keys("b") == {"k1", "k2"}


def test_a_log_of_several_segments_with_a_torn_end_is_replayed_and_a_damaged_one_is_not(members, monkeypatch):
    leader, survivor, third = three(members, "--snapshot-count=20", "--backend-batch-interval=1h")
    members.kill(third)
    written = {f"k{number}" for number in range(70)}
    for key in written:
        members.put(leader, key, "x" * 1_000_000)
    members.put(leader, "k-torn", "x" * 5000)
    members.kill(survivor, leader)
    *earlier, last = map(Path, wal.segments(members.member(survivor)))
    whole, end = last.read_bytes(), etcd_log.end_of(members.member(survivor))
    assert earlier and list(last.parent.with_name("snap").glob("*.snap"))

    at = whole.index(b"k-torn") + 1000
    last.write_bytes(whole[:at] + b"y" + whole[at + 1 :])
    with pytest.raises(ValueError, match="is damaged"):
        etcd_log.end_of(members.member(survivor))
    last.write_bytes(whole[:at] + bytes(1100) + whole[at + 1100 :])
    assert etcd_log.end_of(members.member(survivor)).index == end.index - 1
    members.found(survivor, monkeypatch)
    assert members.keys(survivor) == written


def test_a_damaged_database_is_told_from_other_failures(members):
    members.start("a", among="a")
    members.ready("a")
    members.kill("a")
    Path(members.member("a"), "snap/db").write_bytes(b"x" * 100_000)
    with pytest.raises(etcd_replay.Damaged, match="invalid database"):
        etcd_replay.replay(str(members.tools / "etcd"), str(members.folder / "a"), Deadline(60))


def test_alarms_are_named_hide_no_quorum_and_do_not_outlast_a_recovery(members, monkeypatch):
    members.start("a", among="a")
    members.ready("a")
    members.put("a", "k")
    address = members.addresses["a"]
    own = members.api("a").status(address)["id"]
    for alarm in ("NOSPACE", "CORRUPT"):
        members.api("a").call("maintenance/alarm", {"action": "ACTIVATE", "memberID": own, "alarm": alarm})
    members.api("a").call("maintenance/alarm", {"action": "ACTIVATE", "alarm": "CORRUPT"})
    raised = [(each["member"], each["alarm"]) for each in members.api("a").status(address)["alarms"]]
    assert raised == [("", "CORRUPT"), (own, "CORRUPT"), (own, "NOSPACE")]
    assert etcd_survey._quorum(address, members.credentials, KEY)["cluster"] == wal.cluster_id(members.member("a"))
    members.kill("a")

    members.found("a", monkeypatch)
    monkeypatch.setattr(etcd, "PKI_DIR", str(members.folder))
    monkeypatch.setattr(etcd_upkeep, "connect", lambda _addresses: members.api("a"))
    params = Arguments(members=[address], defragment=[], quota=2 << 30, inherits=True)
    assert "CORRUPT" in etcd_upkeep.keep_up(Call(params, False, False, Deadline(60)))["warnings"][0]
    assert members.api("a").status(address)["alarms"] == []
    members.put("a", "k")
