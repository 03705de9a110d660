"""Following a connection's first packet through a host's iptables and nftables rules.

A test that is not understood may go either way, and a packet counts as dropped only if every way drops it.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ..model import addresses

PASSES, RETURNS = "passes", "returns"
OPTIONS = {
    "-s": "source",
    "-d": "destination",
    "-i": "inward",
    "-o": "outward",
    "-p": "protocol",
    "--dport": "port",
    "--dports": "port",
    "--state": "state",
    "--ctstate": "state",
}
# Modules that test nothing but by their options.
PLAIN_MODULES = ("comment", "conntrack", "multiport", "state", "tcp", "udp")
TARGETS = {"ACCEPT": "accept", "DROP": "drop", "REJECT": "drop", "RETURN": "return", "LOG": "", "NFLOG": ""}
NFT_SUBJECTS = {
    "source": ("ip saddr", "ip6 saddr"),
    "destination": ("ip daddr", "ip6 daddr"),
    "inward": ("meta iif", "meta iifname"),
    "outward": ("meta oif", "meta oifname"),
    "protocol": ("meta l4proto", "ip protocol", "ip6 nexthdr"),
    "port": ("tcp dport", "udp dport", "th dport"),
    "state": ("ct state",),
}
NFT_VERDICTS = {"accept": "accept", "drop": "drop", "reject": "drop", "return": "return", "queue": "accept"}
NFT_FAMILIES = {"ip": (4,), "ip6": (6,), "inet": (4, 6)}


@dataclass(frozen=True)
class Packet:
    """None stands for any value."""

    hook: str  # input or forward
    source: str  # an address or a range
    destination: str
    inward: str | None
    outward: str | None = None
    protocol: str = "tcp"
    port: int | None = None
    state: str = "new"

    @property
    def family(self) -> int:
        return 6 if ":" in self.destination else 4


@dataclass(frozen=True)
class Test:
    subject: str = ""  # a field of the packet; empty if the test is not understood
    values: tuple[str, ...] = ()
    negated: bool = False

    def holds(self, packet: Packet) -> bool | None:
        value = getattr(packet, self.subject) if self.subject else None
        if value is None:
            return None
        try:
            answers = {_is_among(self.subject, value, each) for each in self.values}
        except ValueError:
            return None
        return not self.negated if True in answers else None if None in answers else self.negated


@dataclass
class Rule:
    text: str
    tests: list[Test]
    verdict: str  # accept, drop, return, jump, goto, or empty for none
    target: str = ""


@dataclass
class Filter:
    """A chain at which packets enter, with all chains of its table."""

    command: str  # that lists it
    families: tuple[int, ...]
    hook: str
    entry: str
    # The text of a policy that drops.
    policy: str
    chains: dict[str, list[Rule]] = field(default_factory=dict)

    def dropping(self, packet: Packet) -> str | None:
        """The rule or policy that surely drops the packet."""
        return None if PASSES in (ends := self._fates(packet)) else ends[-1]

    def may_drop(self, packet: Packet) -> list[str]:
        return [end for end in self._fates(packet) if end != PASSES]

    def _fates(self, packet: Packet) -> list[str]:
        if packet.hook != self.hook or packet.family not in self.families:
            return [PASSES]
        return [self.policy or PASSES if end == RETURNS else end for end in self._ends(self.entry, packet, {})]

    def _ends(self, chain: str, packet: Packet, known: dict[str, list[str]]) -> list[str]:
        """All that may become of the packet. A chain is followed once, however many ways lead to it."""
        if chain not in known:
            known[chain] = [PASSES]
            if chain in self.chains:
                known[chain] = list(dict.fromkeys(reversed(self._follow(chain, packet, known))))[::-1]
        return known[chain]

    def _follow(self, chain: str, packet: Packet, known: dict[str, list[str]]) -> list[str]:
        ends: list[str] = []
        for rule in self.chains[chain]:
            answers = {test.holds(packet) for test in rule.tests}
            if False in answers or not rule.verdict:
                continue
            if rule.verdict in ("jump", "goto"):
                own = self._ends(rule.target, packet, known)
            else:
                own = [{"accept": PASSES, "return": RETURNS}.get(rule.verdict, rule.text)]
            comes_back = rule.verdict == "jump" and RETURNS in own
            ends += [end for end in own if not (comes_back and end == RETURNS)]
            if None not in answers and not comes_back:
                return ends
        return [*ends, RETURNS]


def _is_among(subject: str, value: Any, pattern: str) -> bool | None:
    if subject in ("source", "destination"):
        ours, theirs = addresses.network(value), addresses.network(pattern)
        return ours.overlaps(theirs) and (ours.subnet_of(theirs) or None)
    if subject == "port":
        ends = [int(each) for each in pattern.split(":")]
        return bool(ends[0] <= value <= ends[-1])
    if subject == "state" and pattern.lower() in ("dnat", "snat"):
        return None
    if subject in ("inward", "outward"):
        return fnmatchcase(value, pattern.replace("+", "*"))
    return bool(str(value) == {"6": "tcp", "17": "udp"}.get(pattern, pattern.lower()))


def filters(surveyed: Mapping[str, Any]) -> Iterator[Filter]:
    for program, lines in surveyed.get("iptables", {}).items():
        yield from _iptables(program, lines)
    yield from _nftables(surveyed.get("nftables", []))


def _iptables(program: str, lines: Sequence[str]) -> Iterator[Filter]:
    policies = {line[1:].split()[0]: line.split()[1] for line in lines if line.startswith(":")}
    chains: dict[str, list[Rule]] = {name: [] for name in policies}
    for line in (line for line in lines if line.startswith("-A ")):
        chains.setdefault(line.split()[1], []).append(_iptables_rule(line))
    for name in ("INPUT", "FORWARD"):
        policy = f"-P {name} DROP" if policies.get(name) == "DROP" else ""
        yield Filter(f"{program} -S", (6 if "6" in program else 4,), name.lower(), name, policy, chains)


def _iptables_rule(line: str) -> Rule:
    try:
        words = iter(shlex.split(line)[2:])
    except ValueError:
        return Rule(line, [Test()], "accept")
    tests: list[Test] = []
    negated = False
    for word in words:
        if word in ("-j", "-g"):
            target = next(words, "")
            if target in TARGETS:
                return Rule(line, tests, TARGETS[target])
            return Rule(line, tests, "jump" if word == "-j" else "goto", target)
        if word in OPTIONS:
            tests.append(Test(OPTIONS[word], tuple(next(words, "").split(",")), negated))
        elif word == "--comment":
            next(words, "")
        elif word != "!" and not (word == "-m" and next(words, "") in PLAIN_MODULES):
            tests.append(Test())
        negated = word == "!"
    return Rule(line, tests, "")


def _nftables(objects: Sequence[Mapping[str, Any]]) -> Iterator[Filter]:
    tables: dict[tuple[str, str], dict[str, list[Rule]]] = {}
    chains = [each["chain"] for each in objects if "chain" in each]
    for chain in chains:
        tables.setdefault((chain["family"], chain["table"]), {})[chain["name"]] = []
    for rule in (each["rule"] for each in objects if "rule" in each):
        try:
            parsed = list(_nft_rules(rule))
        except (LookupError, TypeError, ValueError, AttributeError):
            parsed = [Rule("", [Test()], "accept")]
        tables.setdefault((rule["family"], rule["table"]), {}).setdefault(rule["chain"], []).extend(parsed)
    for chain in (chain for chain in chains if chain.get("hook") in ("input", "forward")):
        table = chain["family"], chain["table"]
        policy = f"policy drop in the chain {chain['name']}" if chain.get("policy") == "drop" else ""
        command = "nft -a list table {} {}".format(*table)
        yield Filter(command, NFT_FAMILIES[table[0]], chain["hook"], chain["name"], policy, tables[table])


def _nft_rules(rule: Mapping[str, Any]) -> Iterator[Rule]:
    """A map of verdicts is one rule for each of its entries."""
    text = f"handle {rule['handle']} in the chain {rule['chain']}"
    tests: list[Test] = []
    # An older nft gives some statements as text.
    statements: list[Any] = [each if isinstance(each, dict) else {"xt": each} for each in rule.get("expr", [])]
    for kind, body in (item for statement in statements for item in statement.items()):
        if kind == "match":
            tests += _nft_tests(body["left"], body["right"], body["op"])
        elif kind == "vmap" and isinstance(body["data"], dict):
            for key, verdict in body["data"].get("set", []):
                yield _nft_rule(text, [*tests, *_nft_tests(body["key"], key, "==")], *dict(verdict).popitem())
        elif kind in (*NFT_VERDICTS, "jump", "goto"):
            yield _nft_rule(text, tests, kind, body)
        elif kind in ("vmap", "xt"):
            yield Rule(text, [*tests, Test()], "accept")
            tests = [*tests, Test()]
        elif kind not in ("counter", "log"):
            tests.append(Test())


def _nft_rule(text: str, tests: list[Test], kind: str, body: Any) -> Rule:
    if kind in ("jump", "goto"):
        return Rule(text, tests, kind, body["target"])
    return Rule(text, tests, NFT_VERDICTS.get(kind, ""))


def _nft_tests(left: Any, right: Any, operator: str) -> Iterator[Test]:
    kind, what = dict(left).popitem() if isinstance(left, dict) else ("", None)
    what = what if isinstance(what, dict) else {}
    header, name = what.get("protocol", kind), what.get("field", what.get("key"))
    # A test of a header's field is also one for that header.
    if header in ("ip", "ip6"):
        yield Test("family", ("4" if header == "ip" else "6",))
    elif header in ("tcp", "udp", "icmp", "icmpv6", "sctp"):
        yield Test("protocol", (header,))
    subject = next((each for each, names in NFT_SUBJECTS.items() if f"{header} {name}" in names), "")
    items = right["set"] if isinstance(right, dict) and "set" in right else right
    values = tuple(map(_nft_value, items if isinstance(items, list) else [items]))
    is_plain = operator in ("==", "!=", "in") and all(each not in ("", "*") and each[0] != "@" for each in values)
    yield Test(subject, values, operator == "!=") if is_plain else Test()


def _nft_value(value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    if "prefix" in value:
        return "{addr}/{len}".format(**value["prefix"])
    ends = value.get("range", [None])
    return ":".join(map(str, ends)) if all(isinstance(each, int) for each in ends) else ""
