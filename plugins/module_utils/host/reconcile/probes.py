"""Health checks. Each is a plain value, so that the ledger can keep it for the survey."""

from __future__ import annotations

import dataclasses
import http.client
import os
import socket
from dataclasses import dataclass
from typing import Any

from ... import dns_messages
from ...agents import policy_rules, tuning
from ...agents.tls import client_context
from ...deadline import for_answer
from ..system import process

SECONDS = 2.0
NAME_KINDS = ("DNS", "IP Address")


class Probe:
    def problem(self) -> str | None:
        """None when healthy, otherwise what is wrong."""
        try:
            fault = self._fault()
        except (OSError, ValueError, http.client.HTTPException) as error:
            fault = str(error) or type(error).__name__
        return None if fault is None else f"{self}: {fault}"

    def _fault(self) -> str | None:
        raise NotImplementedError


@dataclass(frozen=True)
class Http(Probe):
    host: str
    port: int
    path: str
    tls: bool = False
    ca: str = ""  # without one the server is not verified: only for self-signed ports on loopback
    certificate: str = ""
    key: str = ""

    def __str__(self) -> str:
        return f"{self.host} port {self.port} {self.path}"

    def _fault(self) -> str | None:
        context = client_context(self.ca, self.certificate, self.key) if self.tls else None
        connection = (
            http.client.HTTPSConnection(self.host, self.port, timeout=for_answer(SECONDS), context=context)
            if context
            else http.client.HTTPConnection(self.host, self.port, timeout=for_answer(SECONDS))
        )
        try:
            connection.request("GET", self.path)
            response = connection.getresponse()
            if response.status == 200:
                return None
            lines = response.read(65536).decode(errors="replace").splitlines()
            return f"HTTP {response.status} " + " ".join(line for line in lines if not line.startswith("[+]"))[:300]
        finally:
            connection.close()


@dataclass(frozen=True)
class ServesNames(Probe):
    host: str
    port: int
    ca: str
    names: list[str]

    def __str__(self) -> str:
        return f"the certificate of {self.host} port {self.port}"

    def _fault(self) -> str | None:
        with socket.create_connection((self.host, self.port), for_answer(SECONDS)) as plain:  # noqa: SIM117
            with client_context(self.ca).wrap_socket(plain, server_hostname=self.host) as secure:
                certificate: Any = secure.getpeercert()
        served = {_canonical(value) for kind, value in certificate.get("subjectAltName", ()) if kind in NAME_KINDS}
        missing = [name for name in self.names if _canonical(name) not in served]
        return f"lacks {', '.join(missing)}" if missing else None


@dataclass(frozen=True)
class Listening(Probe):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host} port {self.port}"

    def _fault(self) -> str | None:
        socket.create_connection((self.host, self.port), for_answer(SECONDS)).close()
        return None


@dataclass(frozen=True)
class Resolves(Probe):
    host: str
    port: int
    name: str

    def __str__(self) -> str:
        return f"DNS at {self.host} port {self.port}"

    def _fault(self) -> str | None:
        query = dns_messages.question(self.name, ipv6=":" in self.host)
        with socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET, socket.SOCK_DGRAM) as channel:
            channel.settimeout(for_answer(SECONDS / 2))
            channel.connect((self.host, self.port))
            channel.send(query)
            reply = channel.recv(512)
        return None if dns_messages.answers(reply, query) else f"no address for {self.name}"


@dataclass(frozen=True)
class Exists(Probe):
    path: str
    meaning: str

    def __str__(self) -> str:
        return self.path

    def _fault(self) -> str | None:
        return None if os.path.exists(self.path) else f"missing; {self.meaning}"


@dataclass(frozen=True)
class Sysctl(Probe):
    name: str
    value: str

    def __str__(self) -> str:
        return f"sysctl {self.name}"

    def _fault(self) -> str | None:
        actual = tuning.read(self.name)
        shown = "missing" if actual is None else actual
        return None if tuning.is_same(actual, self.value) else f"is {shown}, not {self.value}"


@dataclass(frozen=True)
class Module(Probe):
    name: str

    def __str__(self) -> str:
        return f"the kernel module {self.name}"

    def _fault(self) -> str | None:
        return None if tuning.is_loaded(self.name) else "is not loaded"


@dataclass(frozen=True)
class Runs(Probe):
    program: str
    arguments: list[str]

    def __str__(self) -> str:
        return self.program

    def _fault(self) -> str | None:
        running = process.named(self.program).values()
        if any(set(self.arguments) <= set(words) for words in running):
            return None
        return "it runs with other arguments" if running else "it does not run"


@dataclass(frozen=True)
class Prints(Probe):
    command: list[str]
    words: list[str]
    meaning: str

    def __str__(self) -> str:
        return self.meaning

    def _fault(self) -> str | None:
        printed = process.run_for(for_answer(5 * SECONDS), self.command).output.split()
        return ", ".join(word for word in self.words if word not in printed) or None


@dataclass(frozen=True)
class PolicyRules(Probe):
    families: list[str]

    def __str__(self) -> str:
        return "kube-router has not written its rules for"

    def _fault(self) -> str | None:
        return ", ".join(family for family in self.families if not self._are_current(family)) or None

    def _are_current(self, family: str) -> bool:
        saved = process.run_for(for_answer(5 * SECONDS), [f"{policy_rules.TOOLS[family]}-save", "-t", "filter"])
        return saved.status == 0 and policy_rules.Rules.of(saved.output).are_current


def _canonical(name: str) -> bytes | str:
    return socket.inet_pton(socket.AF_INET6, name.strip()) if ":" in name else name.lower()


def first_problem(probes: list[Probe] | tuple[Probe, ...]) -> str | None:
    return next(filter(None, (probe.problem() for probe in probes)), None)


def to_record(probe: Any) -> dict[str, Any]:
    return {"kind": type(probe).__name__, **dataclasses.asdict(probe)}


def from_record(record: dict[str, Any]) -> Probe:
    kinds = {kind.__name__: kind for kind in Probe.__subclasses__()}
    return kinds[record["kind"]](**{key: value for key, value in record.items() if key != "kind"})
