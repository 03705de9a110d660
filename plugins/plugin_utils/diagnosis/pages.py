"""The pages that are made of the inventory and the surveys."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping
from datetime import datetime
from importlib import metadata
from pathlib import Path

import yaml
from ansible import release
from cryptography import x509

from ..pki import certificates
from ..planning.model.cluster import Survey
from ..settings.inventory import FIELDS, listing, shown_value

COLLECTION = Path(__file__).parents[3]


def controller_versions() -> str:
    versions = {"Slipway": _own_version(), "ansible-core": release.__version__, "Python": platform.python_version()}
    for library in ("cryptography", "kubernetes"):
        versions[library] = next((each.version for each in metadata.distributions(name=library)), "not installed")
    return "controller: " + ", ".join(f"{name} {version}" for name, version in versions.items())


def versions(surveys: Mapping[str, Survey]) -> str:
    lines = [controller_versions()]
    for name, survey in sorted(surveys.items()):
        facts, ledger = survey.facts, survey.host.ledger
        own = [facts.distribution, f"Linux {facts.kernel_release}", facts.machine, f"cgroup v{facts.cgroup_version}"]
        own += [f"Python {'.'.join(map(str, facts.python_version))}"]
        own += (f"{component} {entry.version}" for component, entry in ledger.items() if entry.version)
        lines.append(f"{name}: {', '.join(own)}")
    return "\n".join(lines) + "\n"


def certificate_dates(surveys: Mapping[str, Survey]) -> str:
    lines = []
    for name, survey in sorted(surveys.items()):
        for path, pem in sorted(survey.certificates.items()):
            lines += [f"{name}: {path}: {_described(block)}" for block in certificates.blocks(pem) or [""]]
    return "\n".join(lines) + "\n"


def of_surveys(surveys: Mapping[str, Survey], now: datetime) -> Iterator[str]:
    """The causes behind findings that `status` gives only as drift."""
    for name, survey in sorted(surveys.items()):
        ends = {path: certificates.expiry(pem) for path, pem in survey.certificates.items()}
        if expired := [Path(path).name for path, end in ends.items() if end and end <= now]:
            yield f"{name}: certificates have expired: {listing(expired, 4)}"
        if survey.damaged:
            yield f"{name}: state files are damaged: {listing(survey.damaged, 4)}"


def variables(values: Mapping[str, Mapping[str, object]]) -> str:
    """`values` are by host. Of a variable that may hold a credential, it says only that it is set."""
    alike: dict[str, list[str]] = {}
    for host, own in values.items():
        for name in own.keys() & FIELDS.keys():
            alike.setdefault(f"{name} is {shown_value(name, own[name]) or 'set'}", []).append(host)
    return "".join(
        f"{line}\n" + f"    on {listing(hosts, len(hosts))}\n" * (len(hosts) < len(values))
        for line, hosts in sorted(alike.items())
    )


def _described(block: str) -> str:
    try:
        certificate = x509.load_pem_x509_certificate(block.encode())
        dates = f"{certificate.not_valid_before_utc:%F %T} to {certificate.not_valid_after_utc:%F %T} UTC"
        return f"{dates}, for {certificate.subject.rfc4514_string()}, by {certificate.issuer.rfc4514_string()}"
    except ValueError:
        return "damaged"


def _own_version() -> str:
    """A clone has the one file, and an installed collection the other. JSON is YAML."""
    for path in (COLLECTION / "MANIFEST.json", Path(__file__).resolve().parents[3] / "galaxy.yml"):
        if path.exists():
            fields = yaml.safe_load(path.read_text())
            return str(fields.get("collection_info", fields)["version"])
    return "of an unknown version"
