"""A fleet of clusters of one lab host each, which follow a git channel."""

import json

import yaml

from harness.lab import call


class Fleet:
    def __init__(self, lab, root, **variables):
        self.lab, self.root = lab, root
        self.variables = {
            "fleet_dir": str(root / "clusters"),
            "fleet_status_dir": str(root / "status"),
            "fleet_channels": {"stable": {"git": str(root / "channel")}},
            "fleet_environments": ["test", "production"],
            "fleet_soak": 0,
            **variables,
        }
        self.records = {}
        call("git", "init", "--initial-branch=main", str(root / "channel"))

    def write(self, name, value):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(yaml.safe_dump(value))

    def add(self, name, host, groups=("control_plane", "worker"), entry=None, **record):
        members = {group: {"hosts": {host: entry or self.lab.entries[host]}} for group in groups}
        inventory = {"all": {"vars": self.lab.inventory["all"]["vars"], "children": members}}
        self.write(f"clusters/{name}/hosts.yml", inventory)
        self.request(name, **{"channel": "stable", "lifecycle": "requested", **record})

    def request(self, name, **record):
        self.records[name] = {**self.records.get(name, {}), **record}
        self.write(f"clusters/{name}/cluster.yml", self.records[name])

    def commit(self, *addons, **variables):
        """The channel with just these entries of addons."""
        shared = {name: value for name, value in self.lab.defaults.items() if name != "slipway_output_dir"}
        shared |= {f"slipway_{name}": value for name, value in variables.items()}
        self.write("channel/channel.yml", {**shared, "slipway_addons": list(addons)})
        git = ("git", "-C", str(self.root / "channel"), "-c", "user.name=test", "-c", "user.email=test@example.com")
        call(*git, "add", ".")
        call(*git, "commit", "--no-gpg-sign", "--message=Change the channel")
        return call(*git, "rev-parse", "HEAD").stdout.strip()

    def play(self, *options, **variables):
        return self.lab.play("fleet", *options, **{**self.variables, **variables})

    def fail(self, *names, **variables):
        saying = f"These clusters have problems: {', '.join(names)}."
        return self.lab.fail("fleet", saying=saying, **{**self.variables, **variables})

    def entries(self):
        return {each["id"]: each for each in json.loads((self.root / "status/fleet.json").read_text())["clusters"]}

    def states(self):
        return {name: entry["state"] for name, entry in self.entries().items()}

    def folder(self, name):
        return self.root / "status/clusters" / name

    def status(self, name):
        return json.loads((self.folder(name) / "status.json").read_text())

    def knowledge(self, name):
        return json.loads((self.folder(name) / "knowledge.json").read_text())

    def kubeconfig(self, name):
        return self.folder(name) / "output/admin.conf"

    def items(self, name, kind):
        return self.lab.get(kind, f"--kubeconfig={self.kubeconfig(name)}")["items"]

    def names(self, name, kind):
        return {item["metadata"]["name"] for item in self.items(name, kind)}
