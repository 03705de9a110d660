"""The lab, through its command line, as a user has it."""

import json
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
LAB = str(ROOT / "tools/lab")
FOLDER = ROOT / ".lab"
INVENTORY = FOLDER / "inventory/hosts.yml"
OUTPUT = FOLDER / "out"


def eventually(condition, what, seconds=120):
    """The condition's first true value. An assertion that fails in it counts as not yet."""
    end, last = time.monotonic() + seconds, None
    while time.monotonic() < end:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        time.sleep(1)
    raise AssertionError(f"not within {seconds} s: {what} (last: {last})")


def call(*command, stdin="", check=True, seconds=900):
    environment = {"ANSIBLE_ACTION_PLUGINS": str(ROOT / "tests/harness/action_plugins"), **os.environ}
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, cwd=ROOT, env=environment, timeout=seconds, check=False
    )
    assert not (check and done.returncode), f"{shlex.join(command)[:300]}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    deprecations = re.findall(r"\[DEPRECATION WARNING\].*", done.stdout + done.stderr)
    assert not deprecations, f"{shlex.join(command)[:300]}: {deprecations}"
    return done


@dataclass
class Run:
    status: int
    output: str
    report: dict | None

    @property
    def text(self):
        """The output without Ansible's line wrapping."""
        return " ".join(self.output.split())

    @property
    def changed(self):
        recap = re.findall(r"^(\S+)\s+: ok=\d+\s+changed=(\d+)", self.output, re.MULTILINE)
        assert recap, self.output[-3000:]
        return {host for host, count in recap if int(count)}

    def tasks(self, host=None):
        return [task for each in self.report["hosts"] if host in (None, each["name"]) for task in each["tasks"]]


class Lab:
    def __init__(self, *options):
        call(LAB, "down")
        call(LAB, "up", *options, seconds=1800)
        self.inventory = yaml.safe_load(INVENTORY.read_text())
        self.entries = {name: entry for group in self._groups.values() for name, entry in group["hosts"].items()}
        self.defaults = yaml.safe_load((FOLDER / "inventory/group_vars/all/lab.yml").read_text())
        self.variables = {}
        self.more_inventories = []

    @property
    def _groups(self):
        return self.inventory["all"]["children"]

    def address(self, host):
        return self.entries[host]["ansible_host"]

    def artifact(self, name):
        return str(Path(self.defaults["slipway_bundle"]).with_name(name))

    def arrange(self, **groups):
        """Rewrite the inventory with just these groups."""
        members = {group: {"hosts": {host: self.entries[host] for host in hosts}} for group, hosts in groups.items()}
        self.inventory["all"]["children"] = members
        INVENTORY.write_text(yaml.safe_dump(self.inventory, sort_keys=False))

    def set(self, **variables):
        """Lasting variables, without their prefix. None unsets."""
        merged = {**self.variables, **{f"slipway_{name}": value for name, value in variables.items()}}
        self.variables = {name: value for name, value in merged.items() if value is not None}
        (FOLDER / "inventory/group_vars/all/test.yml").write_text(yaml.safe_dump(self.variables))

    def drop_default(self, name):
        """For an earlier release, which refuses a variable that it does not know."""
        self.defaults.pop(f"slipway_{name}", None)
        (FOLDER / "inventory/group_vars/all/lab.yml").write_text(yaml.safe_dump(self.defaults))

    @property
    def enforces_policies(self):
        return self.defaults.get("slipway_network_policy", True)

    def power(self, verb, *hosts):
        for host in hosts:
            call(LAB, verb, host)

    def run(self, *command, **options):
        return call(LAB, "run", *map(str, command), **options)

    def ssh(self, host, script, check=True, **options):
        """Without `check` the script may fail, but never the connection."""
        return call(LAB, "ssh", host, script if check else f"({script}\n) || true", **options).stdout.strip()

    def command(self, playbook, *options, **variables):
        path = {"site": "site.yml"}.get(playbook) or (playbook if "/" in str(playbook) else f"playbooks/{playbook}.yml")
        extra = json.dumps({f"slipway_{name}": value for name, value in variables.items()})
        sources = [f"--inventory={each}" for each in (INVENTORY, *self.more_inventories) if self.more_inventories]
        return [LAB, "run", "ansible-playbook", str(path), *sources, *options, "--extra-vars", extra]

    def attempt(self, playbook, *options, **variables):
        report = OUTPUT / "report.json"
        report.unlink(missing_ok=True)
        command = self.command(playbook, *options, **variables)
        done = call(*command, check=False)
        if log := os.environ.get("SLIPWAY_TEST_LOG"):
            with open(log, "a") as file:
                file.write(f"\n$ {shlex.join(command)}\n{done.stdout}{done.stderr}")
        return Run(
            done.returncode, done.stdout + done.stderr, json.loads(report.read_text()) if report.exists() else None
        )

    def play(self, playbook, *options, **variables):
        run = self.attempt(playbook, *options, **variables)
        assert run.status == 0, _telling(run.output)
        return run

    def fail(self, playbook, *options, saying, **variables):
        run = self.attempt(playbook, *options, **variables)
        assert run.status != 0, _telling(run.output)
        for words in [saying] if isinstance(saying, str) else saying:
            assert words in run.text, f"{words!r} is not in:\n{_telling(run.output)}"
        assert "Traceback" not in run.output, run.output[-6000:]
        return run

    def kubectl(self, *words, server=None, **options):
        where = [f"--server=https://{self.address(server)}:6443"] if server else []
        return self.run("kubectl", "--request-timeout=20s", *where, *words, **options).stdout.strip()

    def get(self, *words, **options):
        return json.loads(self.kubectl("get", *words, "--output=json", **options))

    def ready_nodes(self, **options):
        nodes = self.get("nodes", **options)["items"]
        ready = {"type": "Ready", "status": "True"}.items()
        return {n["metadata"]["name"] for n in nodes if any(ready <= c.items() for c in n["status"]["conditions"])}

    def etcdctl(self, host, words, **options):
        pki = "/etc/kubernetes/pki/etcd"
        identity = f"--cacert {pki}/ca.crt --cert {pki}/healthcheck-client.crt --key {pki}/healthcheck-client.key"
        return self.ssh(host, f"etcdctl {identity} {words}", **options)

    def make_etcd_leader(self, host):
        members = json.loads(self.etcdctl(host, "member list --write-out json"))["members"]
        heir = next(member["ID"] for member in members if member["name"] == host)
        self.etcdctl(host, f"--endpoints {','.join(each['clientURLs'][0] for each in members)} move-leader {heir:x}")

    def etcd_members(self, host):
        members = json.loads(self.etcdctl(host, "member list --write-out json"))["members"]
        return sorted(member.get("name", "") + (" (learner)" if member.get("isLearner") else "") for member in members)

    def pids(self, *hosts):
        """(host, unit) -> the process that runs it, for all of Slipway's services."""
        script = "cd /etc/systemd/system; grep -l 'Managed by Slipway' *.service | xargs systemctl show -p Id,MainPID"
        found = {}
        for host in hosts:
            for block in self.ssh(host, script).split("\n\n"):
                values = dict(line.split("=") for line in block.splitlines())
                found[host, values["Id"].removesuffix(".service")] = values["MainPID"]
        return found


def restarted(before, after):
    return {key for key in before if after.get(key) != before[key]}


def _telling(output):
    """Without the lines that only say that all is well."""
    quiet = ("ok:", "changed:", "skipping:", "TASK", "PLAY [")
    return "\n".join(line[:1500] for line in output.splitlines() if line and not line.startswith(quiet))[-9000:]
