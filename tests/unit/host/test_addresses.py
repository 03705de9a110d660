"""The address plugin of an edge node. The lab runs it in front of the real `host-local`."""

import fcntl
import io
import json
from subprocess import CompletedProcess

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.agents import addresses

CLAIMED = {"shop/till": ["10.0.0.2"], "shop/scanner": ["10.0.0.3"]}


class Pool:
    """Answers as `host-local` does: with what is asked for, or else the next that is free."""

    def __init__(self, *free):
        self.free, self.held = [f"10.0.0.{last}" for last in free], []

    def __call__(self, command, config):
        if command == "DEL":
            self.free.append(self.held.pop())
            return CompletedProcess([], 0, "")
        wanted = config.get("args", {}).get("cni", {}).get("ips", self.free[:1])
        if not wanted or wanted[0] not in self.free:
            return CompletedProcess([], 1, '{"msg": "not available"}')
        self.free.remove(wanted[0])
        self.held += wanted
        return CompletedProcess([], 0, json.dumps({"ips": [{"address": f"{wanted[0]}/24"}]}))


def held_after(pod, *free):
    pool = Pool(*free)
    answer = addresses.add(pool, {}, pod, CLAIMED)
    assert all(address in answer.stdout for address in pool.held)
    return answer.returncode, pool.held


def test_a_pod_gets_its_address_back_whichever_starts_first():
    assert held_after("shop/scanner", 2, 3, 4) == (0, ["10.0.0.3"])


def test_a_new_pod_leaves_the_others_theirs():
    assert held_after("shop/new", 2, 3, 4) == (0, ["10.0.0.4"])


def test_a_pod_whose_address_has_gone_gets_another():
    assert held_after("shop/scanner", 2, 4) == (0, ["10.0.0.4"])


def test_a_claim_does_not_keep_a_pod_from_the_last_address():
    assert held_after("shop/new", 2) == (0, ["10.0.0.2"])


def test_a_full_range_is_the_allocators_error():
    assert held_after("shop/new") == (1, [])


def test_only_whole_records_of_live_pods_claim(tmp_path):
    both = [{"ip": "10.0.0.2"}, {"ip": "fd00::2"}]
    records = {
        "till": json.dumps({"status": {"phase": "Running", "podIPs": both}}),
        "done": json.dumps({"status": {"phase": "Succeeded", "podIPs": both}}),
        "new": json.dumps({"status": {"phase": "Pending"}}),
        "torn": '{"status": {"pha',
    }
    (tmp_path / "shop").mkdir()
    for name, text in records.items():
        (tmp_path / "shop" / name).write_text(text)
    assert addresses.claims(tmp_path) == {"shop/till": ["10.0.0.2", "fd00::2"]}
    assert addresses.claims(tmp_path / "none yet") == {}


def test_the_pod_is_named_by_the_runtime():
    assert addresses.pod_in("IgnoreUnknown=1;K8S_POD_NAME=till;K8S_POD_NAMESPACE=shop") == "shop/till"


@pytest.mark.parametrize("aside", ["pods/shop/tmp_till", "tmp_pods/shop/till"])
def test_a_record_that_the_hub_is_replacing_still_claims(tmp_path, aside):
    (tmp_path / aside).parent.mkdir(parents=True)
    (tmp_path / aside).write_text(json.dumps({"status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.2"}]}}))
    assert addresses.claims(tmp_path / "pods") == {"shop/till": ["10.0.0.2"]}
    newer = tmp_path / "pods/shop/till"
    newer.parent.mkdir(parents=True, exist_ok=True)
    newer.write_text(json.dumps({"status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.3"}]}}))
    assert addresses.claims(tmp_path / "pods") == {"shop/till": ["10.0.0.3"]}


def test_no_other_pod_is_served_meanwhile(tmp_path, monkeypatch):
    settings = tmp_path / "settings.json"
    settings.write_text(json.dumps({"allocator": "host-local", "pod_cache": str(tmp_path)}))

    def add(*_arguments):
        with settings.open() as other, pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return CompletedProcess([], 3, "")

    monkeypatch.setattr(addresses, "add", add)
    monkeypatch.setattr("sys.argv", ["addresses", str(settings)])
    monkeypatch.setattr("sys.stdin", io.StringIO("{}"))
    monkeypatch.setenv("CNI_COMMAND", "ADD")
    with pytest.raises(SystemExit, match="3"):
        addresses.main()
