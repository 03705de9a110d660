"""The hosts' files as copies on the controller, and as entries of `slipway_files`."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping

from ....settings.files import Placed
from ....settings.inventory import Inventory
from ....settings.roles import HOST_ROLES
from .draft import Copy, Json

FOLDER = "adopted-files"
# For the files that all hosts of a role share. No host can have this name.
SHARED = "all"


def joined(copies: list[Copy]) -> list[Copy]:
    """One for each host and place, though two programs read it."""
    found: dict[tuple[str, str], Copy] = {}
    for copy in copies:
        earlier = found.get((copy.host, copy.dest), copy)
        found[copy.host, copy.dest] = dataclasses.replace(earlier, roles=earlier.roles | copy.roles)
    return [found[key] for key in sorted(found)]


def names(copies: list[Copy], named: list[Copy]) -> dict[Copy, str]:
    """Below the output folder."""
    kinds: dict[str, set[str]] = {}
    for copy in copies:
        kinds.setdefault(copy.dest, set()).add(copy.digest)
    found = {copy: f"{FOLDER}/{SHARED if len(kinds[copy.dest]) == 1 else copy.host}{copy.dest}" for copy in copies}
    return {**found, **{copy: f"{FOLDER}/{copy.host}{copy.path}" for copy in named}}


def listed_as(copy: Copy, inventory: Inventory) -> Placed | None:
    host = inventory.hosts[copy.host]
    return next((file for file in host.settings.files if file.dest == copy.dest and file.roles & host.roles), None)


def _has_secret_text(inventory: Inventory) -> bool:
    """It may come from a vault."""
    return any(not file.src and file.is_secret for host in inventory.hosts.values() for file in host.settings.files)


def disagreements(copies: list[Copy], inventory: Inventory) -> Iterator[tuple[str, str]]:
    places, must_add = names(copies, []), _has_secret_text(inventory)
    for copy in copies:
        file = listed_as(copy, inventory)
        if file is None and must_add:
            yield (
                copy.host,
                f"slipway_files has a secret `content`, so it is left out of adopted.yml. Add {copy.dest} to it "
                f"yourself, with the mode {copy.mode:04o} and {places[copy]} in slipway_output_dir as its `src`.",
            )
        content = None if file is None or file.content is None else file.content.encode(errors="surrogateescape")
        if content is not None and hashlib.sha256(content).hexdigest() != copy.digest:
            yield (
                copy.host,
                f"slipway_files has other content for {copy.dest} than the cluster runs with. Give it the copy that is "
                f"now in {FOLDER}, and change it once the cluster is adopted.",
            )


def entries(copies: list[Copy], named: Mapping[Copy, str], folder: str, inventory: Inventory) -> dict[str, list[Json]]:
    """Each host's whole list, with the inventory's own entries. What all hosts of a role share is in every list."""
    ours: dict[str, dict[str, Json]] = {host: {} for host in inventory.hosts}
    if not copies or _has_secret_text(inventory):
        return {}

    def is_copy(file: Placed) -> bool:
        """From an earlier adopted.yml."""
        return file.src.startswith(f"{folder}/{FOLDER}/") and any(file.dest == copy.dest for copy in copies)

    for copy in copies:
        placed = Placed(copy.dest, copy.roles, f"{folder}/{named[copy]}", None, copy.mode, copy.owner, secret=True)
        listed = listed_as(copy, inventory)
        ours[copy.host][copy.dest] = _entry(placed if listed is None or is_copy(listed) else listed)

    def is_shared(entry: Json) -> bool:
        hosts = (host for host, listed in inventory.hosts.items() if listed.roles & set(entry.get("roles", HOST_ROLES)))
        return all(ours[host].get(entry["dest"]) == entry for host in hosts)

    distinct = {str(entry): entry for own in ours.values() for entry in own.values()}
    shared = [entry for entry in distinct.values() if is_shared(entry)]
    found = {}
    for host in inventory.hosts:
        theirs = (_entry(file) for file in inventory.hosts[host].settings.files if not is_copy(file))
        every = {str(entry): entry for entry in (*theirs, *shared, *ours[host].values())}
        found[host] = sorted(every.values(), key=lambda entry: entry["dest"])
    return found


def _entry(file: Placed) -> Json:
    entry = {
        "dest": file.dest,
        **({"src": file.src} if file.src else {"content": file.content}),
        "mode": None if file.mode is None else f"{file.mode:04o}",
        "owner": file.owner,
        "roles": None if file.roles == set(HOST_ROLES) else sorted(file.roles),
        "secret": file.secret,
    }
    return {key: value for key, value in entry.items() if value}
