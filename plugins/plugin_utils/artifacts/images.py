"""Container images as archives."""

from __future__ import annotations

import base64
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.errors import SlipwayError
from ..settings.registries import Registry

PULL_SECONDS = 3600
# No image: Istio's webhook puts the real one in its place.
INJECTED = "auto"


def full_name(name: str) -> str:
    """As containerd spells it. Beside a digest it ignores a tag, and skopeo refuses one."""
    name = re.sub(r":[^:/@]+@", "@", name.strip())
    first, slash, rest = re.sub(r"^index\.docker\.io/", "docker.io/", name).partition("/")
    if not slash or not ("." in first or ":" in first or first == "localhost"):
        first, rest = "docker.io", name
    rest = f"library/{rest}" if first == "docker.io" and "/" not in rest else rest
    return f"{first}/{rest}" + ("" if ":" in rest.rpartition("/")[2] else ":latest")


def names_in(archive: Path) -> list[str]:
    """From an OCI archive's index, or else from Docker's manifest."""
    try:
        with tarfile.open(archive) as members:
            lists = {
                name: json.load(content)
                for member in members
                if (name := member.name.removeprefix("./")) in ("index.json", "manifest.json")
                and (content := members.extractfile(member))
            }
        if "index.json" not in lists:
            return sorted({full_name(tag) for image in lists["manifest.json"] for tag in image["RepoTags"] or []})
        notes = [image.get("annotations", {}) for image in lists["index.json"]["manifests"]]
        names = [
            each.get("io.containerd.image.name") or each.get("org.opencontainers.image.ref.name") for each in notes
        ]
        return sorted({name for name in names if name and "/" in name})
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError, AttributeError):
        raise SlipwayError(f"{archive} is not an image archive, or is truncated.") from None


def named_in(value: Any) -> Iterator[str]:
    """The images of the containers in Kubernetes objects."""
    return (container["image"] for container in _containers(value))


def always_pulled(value: Any) -> Iterator[str]:
    """Without a policy, Kubernetes always pulls the tag `latest`."""
    for container in _containers(value):
        implied = "Always" if full_name(container["image"]).endswith(":latest") else ""
        if (container.get("imagePullPolicy") or implied) == "Always":
            yield full_name(container["image"])


def _containers(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        for key in ("containers", "initContainers"):
            for each in value[key] if isinstance(value.get(key), list) else ():
                image = each.get("image") if isinstance(each, Mapping) else None
                if isinstance(image, str) and image not in ("", INJECTED):
                    yield each
    for inner in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _containers(inner)


def pull(name: str, architecture: str, registries: Mapping[str, Registry], target: Path) -> None:
    if not shutil.which("skopeo"):
        raise SlipwayError(f"Pulling {name} needs skopeo on the controller: `apt-get install skopeo`.")
    own, _, path = name.partition("/")
    mirrors = [url.partition("://")[::2] for url in registries.get(own, Registry()).mirrors]
    complaints = []
    for scheme, place in [*mirrors, ("https", own)]:
        with tempfile.TemporaryDirectory() as scratch:
            options = _access(place.partition("/")[0], scheme, registries, Path(scratch))
            copy = ["skopeo", "copy", "--quiet", "--override-os=linux", f"--override-arch={architecture}", *options]
            command = [*copy, f"docker://{place}/{path}", f"oci-archive:{target}:{name}"]
            done = subprocess.run(command, capture_output=True, text=True, timeout=PULL_SECONDS, check=False)
        if not done.returncode:
            return
        complaints.append(done.stderr.strip()[-400:])
    raise SlipwayError(f"{name} cannot be pulled for {architecture}: {' '.join(complaints)}")


def _access(host: str, scheme: str, registries: Mapping[str, Registry], scratch: Path) -> list[str]:
    registry = registries.get(host, Registry())
    options = ["--src-tls-verify=false"] if registry.insecure or scheme == "http" else []
    if registry.ca_file:
        shutil.copyfile(registry.ca_file, scratch / "ca.crt")
        options.append(f"--src-cert-dir={scratch}")
    if registry.username:
        # In a file, since a command line is public.
        login = base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
        (scratch / "auth.json").write_text(json.dumps({"auths": {host: {"auth": login}}}))
        options.append(f"--src-authfile={scratch / 'auth.json'}")
    return options
