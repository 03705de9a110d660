"""Brings Slipway's zone and policies into effect, or out of it, and keeps all else that is in effect.

Only a reload makes or removes a zone or a policy, and it drops what is not permanent. That is read first and put back.
firewalld's timers run on through a reload, so a rule with a timeout still ends when it was to.
This runs on firewalld's own Python, which is 3.6 on RHEL 8.
"""

import functools
import importlib
import json
import os
import subprocess
import sys
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Tuple

from . import iptables

ZONE, HOST_POLICY, POD_POLICY = "zones/slipway", "policies/slipway-host", "policies/slipway-pods"
OWN = (ZONE, HOST_POLICY, POD_POLICY)
# With firewalld's iptables backend: the chains of those, and the ones in which it chooses a zone or a policy.
OWN_CHAINS = r"(^:|-[Ajg] )[A-Z_]+_slipway|^-A [A-Z_]+_(POLICIES|ZONES)"
# An interface or a source can be in only one zone.
BINDINGS = ("interfaces", "sources")

Settings = Dict[str, Any]


def path_of(name: str) -> str:
    return f"/etc/firewalld/{name}.xml"


class InEffect(NamedTuple):
    # By a name such as "zones/public".
    objects: Dict[str, Settings]
    ipsets: Dict[str, List[str]]
    # "Chain", "Rule" or "Passthrough", and its arguments.
    direct: List[Tuple[str, Any]]


class Firewalld:
    def __init__(self, client: Any) -> None:
        self._client = client

    def names(self) -> List[str]:
        zones, policies = self._client.getZones(), self._client.getPolicies()
        return [*(f"zones/{name}" for name in zones), *(f"policies/{name}" for name in policies)]

    def amend(self, name: str, wanted: Settings) -> None:
        settings = self._settings(name)
        now = settings.getSettingsDict()
        differing = {key: value for key, value in wanted.items() if _plain(now.get(key)) != _plain(value)}
        if differing:
            settings.setSettingsDict(differing)
            kind, _, own = name.partition("/")
            (self._client.setZoneSettings if kind == "zones" else self._client.setPolicySettings)(own, settings)

    def reload(self) -> List[str]:
        """Returns what could not be put back."""
        before, rules = self._in_effect(), iptables.saved()
        obstacles = list(self._obstacles(before))
        if obstacles:
            sys.exit(
                f"firewalld was not reloaded, since that would drop what is in effect: {'; '.join(obstacles)}. "
                "Run `firewall-cmd --runtime-to-permanent` to keep it, or `firewall-cmd --reload` to drop it."
            )
        self._client.reload()
        lost = []
        for what, put_back in self._returns(before, self._in_effect()):
            try:
                put_back()
            except Exception as error:  # D-Bus's own kind. The other rules must still return.
                # Docker and others put theirs back themselves.
                lost += [] if "ALREADY" in str(error) else [f"{what}: {error}"]
        return [*lost, *iptables.put_back(rules, but=OWN_CHAINS)]

    def _settings(self, name: str) -> Any:
        kind, _, own = name.partition("/")
        return (self._client.getZoneSettings if kind == "zones" else self._client.getPolicySettings)(own)

    def _in_effect(self) -> InEffect:
        client = self._client
        direct = {
            "Chain": client.getAllChains(),
            "Rule": client.getAllRules(),
            "Passthrough": client.getAllPassthroughs(),
        }
        return InEffect(
            {name: self._settings(name).getSettingsDict() for name in self.names()},
            {name: self._entries(name) for name in client.getIPSets()},
            [(kind, each) for kind, listed in direct.items() for each in listed],
        )

    def _entries(self, ipset: str) -> List[str]:
        settings = self._client.getIPSetSettings(ipset)
        if settings.getOptions().get("timeout", "0") == "0":
            return list(settings.getEntries())
        # firewalld keeps no list of entries that expire.
        if self._client.config().get_property("FirewallBackend") == "iptables":
            saved = subprocess.run(
                ["ipset", "save", ipset], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", check=True
            ).stdout
            return [line.split()[2] for line in saved.splitlines() if line.startswith("add ")]
        # By the library, since firewalld does not need the program.
        nftables = importlib.import_module("nftables.nftables").Nftables()
        listing = {"list": {"set": {"family": "inet", "table": "firewalld", "name": ipset}}}
        _status, listed, _complaint = nftables.json_cmd({"nftables": [listing]})
        # An ipset that is not in the kernel has no entries.
        sets = (each["set"] for each in (listed["nftables"] if listed else ()) if "set" in each)
        return [entry_of(element) for each in sets for element in each.get("elem", [])]

    def _obstacles(self, before: InEffect) -> Iterator[str]:
        """What only the permanent configuration can have."""
        config = self._client.config()
        permanent = {f"zones/{name}": config.getZoneByName for name in config.getZoneNames()}
        permanent.update({f"policies/{name}": config.getPolicyByName for name in config.getPolicyNames()})
        for name, settings in before.objects.items():
            if name in OWN:
                continue
            if name not in permanent:
                yield name
            elif permanent[name](name.partition("/")[2]).getSettings().getTarget() != self._settings(name).getTarget():
                yield f"the target {settings['target']} of {name}"
        yield from (f"ipsets/{name}" for name in sorted(before.ipsets.keys() - set(config.getIPSetNames())))

    def _returns(self, before: InEffect, now: InEffect) -> Iterator[Tuple[str, Callable[[], None]]]:
        for ipset, entries in before.ipsets.items():
            for entry in sorted(set(entries) - set(now.ipsets.get(ipset, ()))):
                yield f"{entry} in the ipset {ipset}", functools.partial(self._client.addEntry, ipset, entry)
            for entry in sorted(set(now.ipsets.get(ipset, ())) - set(entries)):
                yield f"no {entry} in the ipset {ipset}", functools.partial(self._client.removeEntry, ipset, entry)
        changed = {name: was for name, was in before.objects.items() if now.objects.get(name, was) != was}
        for name, was in changed.items():
            staying = {
                key: [each for each in now.objects[name][key] if each in was[key]] for key in BINDINGS if key in was
            }
            yield name, functools.partial(self.amend, name, staying)
        for name, was in changed.items():
            differing = {key: value for key, value in was.items() if now.objects[name].get(key) != value}
            yield f"{differing} of {name}", functools.partial(self.amend, name, differing)
        for kind, arguments in before.direct:
            if (kind, arguments) not in now.direct:
                yield (
                    f"the direct {kind.lower()} {arguments}",
                    functools.partial(getattr(self._client, f"add{kind}"), *arguments),
                )


def entry_of(element: Any) -> str:
    """An element in nft's JSON, as ipset spells it."""
    if not isinstance(element, dict):
        return str(element)
    if "elem" in element:
        return entry_of(element["elem"]["val"])
    if "prefix" in element:
        return "{addr}/{len}".format(**element["prefix"])
    if "range" in element:
        return "-".join(map(str, element["range"]))
    # A protocol and its port are one field.
    return "".join(
        part + (":" if part in ("tcp", "udp", "sctp", "udplite") else ",") for part in map(entry_of, element["concat"])
    )[:-1]


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, list) else value


def main() -> None:
    """With the argument `remove`, it also deletes the files, which must be gone by the reload."""
    with open(sys.argv[1]) as file:
        wanted: Dict[str, Settings] = json.load(file)
    if sys.argv[2:] == ["remove"]:
        for path in filter(os.path.exists, map(path_of, wanted)):
            os.remove(path)
        wanted = {}
    # A firewalld that starts later reads the files.
    if subprocess.run(["systemctl", "is-active", "--quiet", "firewalld"], check=False).returncode:
        return
    firewalld = Firewalld(importlib.import_module("firewall.client").FirewallClient())
    lost = firewalld.reload() if set(OWN).intersection(firewalld.names()) != set(wanted) else []
    for name, settings in wanted.items():
        # JSON has no tuples.
        firewalld.amend(
            name, {key: [tuple(v) if isinstance(v, list) else v for v in each] for key, each in settings.items()}
        )
    if lost:
        sys.exit("\n".join(["These were in effect before firewalld's reload, and could not be put back:", *lost]))
