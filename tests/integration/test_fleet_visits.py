"""Passes with the real Ansible, whose hosts are the controller itself or a closed port on loopback. No lab."""

import base64
import json
import os
import signal
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import locks
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.status import knowledge
from harness.lab import eventually
from unit.fleet.conftest import Fleet

pytestmark = pytest.mark.full
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PASSPHRASE = "open {{ sesame }}"


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(tmp_path)
    fleet.variables.update(soak=0, enabled_providers=["files", "slipway", "edge"])
    return fleet


@pytest.fixture
def closed():
    """The variables of a host that refuses connections."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield {"ansible_host": "127.0.0.1", "ansible_port": taken.getsockname()[1], "ansible_ssh_args": "-F none"}


def entry(fleet, name="a"):
    return next(each for each in fleet.overview()["clusters"] if each["id"] == name)


def known(fleet, name="a"):
    return knowledge.read(fleet.store.folder(name))


def provide(fleet, purpose, *tasks):
    fleet.playbook(purpose, *tasks)
    fleet.variables["providers"]["files"][purpose] = f"{purpose}.yml"


def waiting_for(path):
    return f"for i in $(seq 1200); do [ -e {path} ] && break; sleep 0.1; done"


@pytest.mark.parametrize(("provider", "group"), [("files", "all"), ("slipway", "control_plane"), ("edge", "yurt_edge")])
def test_a_site_that_does_not_answer_is_unreachable(fleet, closed, plane, provider, group):
    fleet.playbook("up", {"debug": {"msg": "This needs no connection."}}, {"ping": None})
    fleet.commit({"channel.yml": {"slipway_kubeconfig": str(plane.kubeconfig)} if provider == "edge" else "{}"})
    fleet.write("clusters/a/hosts.yml", {group: {"hosts": {"node": closed}}})
    fleet.cluster("a", provider=provider)
    assert fleet.states() == {"a": "unreachable"}
    assert "Connection refused" in entry(fleet)["reason"]
    assert (known(fleet).health, known(fleet).contact_at) == ("unreachable", None)


def test_an_edge_site_whose_api_does_not_answer_is_unreachable(fleet, closed, plane):
    config = json.loads(plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{closed['ansible_port']}"
    fleet.commit({"channel.yml": {"slipway_kubeconfig": str(fleet.write("admin.conf", config))}})
    fleet.write("clusters/a/hosts.yml", {"yurt_edge": {"hosts": {"node": closed}}})
    fleet.cluster("a", provider="edge")
    assert fleet.states() == {"a": "unreachable"}


def test_a_slip_in_the_inventory_during_the_soak_spends_no_budget(fleet):
    provide(fleet, "health", {"debug": None})
    fleet.cluster("a")
    fleet.cluster("b")
    fleet.reconcile()
    fleet.commit({"channel.yml": "release: 2"})
    (first,) = (name for name, state in fleet.states(soak="1h").items() if state == "succeeded")
    inventory = fleet.root / f"clusters/{first}/hosts.yml"
    sound = inventory.read_text()
    inventory.write_text("all: [")
    closed_window = {"days": [f"{datetime.now(UTC) + timedelta(days=3):%a}"], "hours": "01:00-02:00", "zone": "UTC"}
    fleet.cluster(first, window=closed_window)
    assert fleet.states()[first] == "broken" and "could not be found out" in entry(fleet, first)["reason"]
    assert not fleet.store.read(first).problems
    inventory.write_text(sound)
    fleet.cluster(first)
    assert "succeeded" in fleet.states().values()


def test_a_host_that_falls_silent_after_a_change_has_failed(fleet, closed):
    fleet.playbook("up", {"raw": "true"}, {"ping": None, "vars": {**closed, "ansible_connection": "ssh"}})
    fleet.cluster("a")
    assert fleet.states() == {"a": "failed"}


def test_a_providers_own_look_decides_and_tells_what_is_there(fleet):
    facts = {"kubernetes_version": "v1.34.3", "certificate_expiry": "2030-01-31T12:00:00Z"}
    provide(fleet, "health", {"set_stats": {"data": facts}}, {"fail": {"msg": "No till."}, "when": "release == 2"})
    fleet.cluster("a")
    fleet.cluster("b", environment="production")
    assert fleet.states() == {"a": "succeeded", "b": "succeeded"}
    assert (known(fleet).health, known(fleet).kubernetes) == ("healthy", ("1.34.3",))
    assert known(fleet).certificate_expiry.year == 2030
    fleet.commit({"channel.yml": "release: 2"})
    assert fleet.states() == {"a": "unhealthy", "b": "held"}
    assert "No till." in entry(fleet)["reason"] and known(fleet).health == "unhealthy"
    assert len(list(fleet.store.folder("a").glob("runs/*"))) == 2
    assert "No till." in (fleet.store.folder("a") / "look/output.log").read_text()


def test_each_operation_gets_what_it_needs(fleet):
    shown = {
        "backup": ["slipway_backup_file", "slipway_backup_passphrase"],
        "maintain": ["slipway_maintain_tasks", "slipway_nodes"],
        "rotate_keys": ["slipway_confirm", "slipway_backup_passphrase is defined"],
    }
    for name, values in shown.items():
        encoded = "{{ [" + ", ".join(values) + "] | to_json | b64encode }}"
        provide(fleet, name, {"debug": {"msg": encoded}}, {"debug": {"msg": "{{ slipway_backup_passphrase | d }}"}})
    fleet.cluster("a")
    fleet.reconcile()
    tasks = fleet.write("patch.yml", [{"ping": None}])
    given = fleet.write(
        "given.yml", f"slipway_backup_passphrase: !unsafe '{PASSPHRASE}'\nslipway_maintain_tasks: {tasks}"
    )
    expected = [str(fleet.store.folder("a") / "backups"), PASSPHRASE], [str(tasks), "all"], ["a", False]
    for name, values in zip(shown, expected, strict=True):
        subprocess.run(fleet.command(f"--extra-vars=@{given}", operation=name, only="all"), check=True, **QUIET)
        run = max(fleet.store.folder("a").glob("runs/*"))
        report = json.loads((run / "report.json").read_text())
        assert json.loads(base64.b64decode(report["hosts"][0]["tasks"][0]["msg"])) == values
        assert PASSPHRASE not in (run / "output.log").read_text()


def test_the_log_grows_and_a_command_that_outlives_its_ansible_is_busy(fleet):
    began, release = fleet.root / "began", fleet.root / "release"
    command = {"name": "Linger", "raw": f"trap '' HUP TERM; echo $$ > {began}; {waiting_for(release)}"}
    fleet.playbook("up", {"debug": {"msg": "password=hunter2"}}, command)
    fleet.cluster("a")
    folder = fleet.store.folder("a")
    try:
        with subprocess.Popen(fleet.command(), **QUIET) as main:
            eventually(lambda: began.exists() and began.read_text(), "the command")
            (log,) = folder.glob("runs/*/output.log")
            eventually(lambda: "TASK [Linger]" in log.read_text(), "the log")
            assert "password=[masked]" in log.read_text() and "hunter2" not in log.read_text()
            # All of Ansible, from the command up to the pass.
            line, pid = [], int(began.read_text())
            while pid != main.pid:
                pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
                line.append(pid)
            for pid in (pid for pid in reversed(line) if b"ansible.cli" in Path(f"/proc/{pid}/cmdline").read_bytes()):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not locks.is_held(folder / "run.lock"), "the end of Ansible")
        assert locks.is_running(folder) and fleet.states() == {"a": "busy"}
    finally:
        release.touch()
    eventually(lambda: fleet.states() == {"a": "succeeded"}, "the next pass")
