"""Getting a chart's archive from a repository or a registry, or from the bundle in their place."""

from __future__ import annotations

import base64
import dataclasses
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from ....module_utils.errors import SlipwayError
from ....module_utils.host.system.files import file_digest
from ...artifacts import bundle
from ...artifacts.store import Store, default_cache
from ...settings.registries import Registry
from .forms import Remote
from .helm import Helm
from .sources import Sources

# No answer, unlike an answer that says no.
_UNREACHABLE = re.compile(
    r"dial tcp|Client\.Timeout|i/o timeout|handshake timeout|connection reset|did not finish|\b50[234]\b[ :]+[A-Z]"
)
_REFUSED = re.compile(r"(?i)\b40[13]\b[ :]+(unauth|forbid|denied)|credential not found")
_WITHOUT_TLS = "HTTP response to HTTPS client"
_ALIAS = "source"
# The alias is Slipway's own, and so is the updating.
_OF_ALIAS = re.compile(rf"^Unable to get an update from .*?\): |\. \(try 'helm repo update'\)| {_ALIAS}(?= index)")


def pull(remote: Remote, checksum: str, sources: Sources, warnings: list[str]) -> Path:
    member = bundle.chart_member(remote.repo, remote.name, remote.digest or remote.version)
    archive = sources.bundled(member) or _pulled_or_kept(remote, checksum, member, sources, warnings)
    verify(archive, checksum)
    sources.taken[member] = archive
    return archive


def verify(archive: Path, checksum: str) -> None:
    if checksum and (found := file_digest(str(archive))) != checksum:
        raise SlipwayError(f"its SHA-256 is {found}, not {checksum}")


def _pulled_or_kept(remote: Remote, checksum: str, member: str, sources: Sources, warnings: list[str]) -> Path:
    """A version can be published again, so the cache stands in only for a pinned content, or for a silent server."""
    store = Store(default_cache())
    kept = store.kept(member)
    if kept and (remote.digest or file_digest(str(kept)) == checksum):
        return kept
    try:
        archive = _pulled(remote, sources)
    except SlipwayError as error:
        if not (kept and _UNREACHABLE.search(str(error))):
            lacking = "slipway_bundle lacks it, so make the bundle again; and " if sources.bundle else ""
            raise SlipwayError(f"{lacking}{error}") from None
        warnings.append(f"{remote.repo} does not answer, so {remote.name} is the copy that an earlier run fetched.")
        return kept
    verify(archive, checksum)
    store.keep(member, archive)
    return archive


def _pulled(remote: Remote, sources: Sources) -> Path:
    reasons = []
    for place, access in _places(remote, sources):
        helm = Helm(sources.tools.program("helm").source, sources.new_folder())
        try:
            return (_from_registry if remote.is_oci else _from_repository)(helm, place, access, sources)
        except SlipwayError as error:
            reasons.append(str(error))
        finally:
            helm.logins.unlink(missing_ok=True)
            helm.repositories.unlink(missing_ok=True)
            shutil.rmtree(helm.home / "cache", ignore_errors=True)
    reason = "; then ".join(reasons)
    raise SlipwayError(f"Helm says: {reason}{_advice(reason)}")


def _places(remote: Remote, sources: Sources) -> Iterator[tuple[Remote, Registry]]:
    """A registry's mirrors come first, as for images. The entry's own login is for none of them."""
    parts = urlsplit(remote.repo)
    listed = sources.registries.get(parts.netloc, Registry())
    for mirror in map(urlsplit, listed.mirrors if remote.is_oci else ()):
        access = sources.registries.get(mirror.netloc, Registry())
        place = dataclasses.replace(remote, repo=f"oci://{mirror.netloc}{mirror.path}{parts.path}")
        yield place, dataclasses.replace(access, insecure=access.insecure or mirror.scheme == "http")
    own = remote.access or Registry()
    login = own if own.username else listed
    ca_file = str(sources.locate(own.ca_file)) if own.ca_file else listed.ca_file
    if ca_file and not Path(ca_file).is_file():
        raise SlipwayError(f"its ca_file {ca_file} is no file")
    yield remote, Registry((), own.insecure or listed.insecure, ca_file, login.username, login.password)


def _from_repository(helm: Helm, remote: Remote, access: Registry, sources: Sources) -> Path:
    """Logins go in files, since a command line is public. The index may send Helm on to a registry."""
    known = {"name": _ALIAS, "url": remote.repo, "username": access.username, "password": access.password}
    trust = {"caFile": access.ca_file, "insecure_skip_tls_verify": access.insecure}
    helm.repositories.write_text(json.dumps({"repositories": [{**known, **trust}]}, ensure_ascii=False), "utf-8")
    secrets = _write_logins(helm, dict(sources.registries)) + _secrets(access)
    try:
        helm.run("repo", "update", _ALIAS, secrets=secrets)
        return _download(helm, _ALIAS, remote, access, secrets)
    except SlipwayError as error:
        raise SlipwayError(_OF_ALIAS.sub("", str(error))) from None


def _from_registry(helm: Helm, remote: Remote, access: Registry, _sources: Sources) -> Path:
    secrets = _write_logins(helm, {urlsplit(remote.repo).netloc: access})
    return _download(helm, remote.repo, remote, access, secrets)


def _download(helm: Helm, place: str, remote: Remote, access: Registry, secrets: list[str]) -> Path:
    """Helm names the file after its URL, so it gets a folder to itself."""
    (folder := helm.home / "pulled").mkdir()
    command = ["pull", f"--destination={folder}"]
    if remote.digest:
        command.append(f"{place}/{remote.name}@{remote.digest}")
    else:
        command += [f"{place}/{remote.name}", f"--version={remote.version}"]
    trust = ["--insecure-skip-tls-verify"] if access.insecure else []
    trust += [f"--ca-file={access.ca_file}"] if access.ca_file else []
    try:
        helm.run(*command, *trust, secrets=secrets)
    except SlipwayError as error:
        if not (access.insecure and _WITHOUT_TLS in str(error)):
            raise
        helm.run(*command, "--plain-http", secrets=secrets)
    return next(folder.iterdir())


def _write_logins(helm: Helm, registries: dict[str, Registry]) -> list[str]:
    """Returns what must not be shown."""
    # Docker Hub's logins are looked up under its first address.
    hosts = {host: "https://index.docker.io/v1/" if host.endswith("docker.io") else host for host in registries}
    logins = {hosts[host]: {"auth": _secrets(each)[1]} for host, each in registries.items() if each.username}
    helm.logins.parent.mkdir(parents=True)
    helm.logins.write_text(json.dumps({"auths": logins}))
    return [secret for each in registries.values() for secret in _secrets(each)]


def _secrets(access: Registry) -> list[str]:
    login = base64.b64encode(f"{access.username}:{access.password}".encode()).decode()
    return [access.password, login] if access.username else []


def _advice(reason: str) -> str:
    if _WITHOUT_TLS in reason:
        return ". For a registry without TLS, set 'insecure: true'"
    if "unknown authority" in reason:
        return ". Name the server's CA in 'ca_file'"
    return ". Check 'username' and 'password'" if _REFUSED.search(reason) else ""
