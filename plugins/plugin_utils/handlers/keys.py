"""Bringing the cluster's keys to the controller, and signing and sending each host's own."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta

from ...module_utils import layout
from ...module_utils.components.pieces import parts
from ...module_utils.errors import SlipwayError
from ...module_utils.tasks.secrets import read_secrets
from ..actions.base import Json, required
from ..actions.carrier import Carrier
from ..inputs import backups
from ..pki import authority, certificates, encryption, rotation, soundness, supplied


def lend(run: Carrier, arguments: Json) -> Json:
    if not run.check_mode:
        contents = run.require({"paths": arguments["paths"][run.target]})["contents"]
        run.sealed.put({**(run.sealed.get("lent") or {}), **contents}, "lent")
    return {"changed": False}


def lent(run: Carrier, paths: list[str]) -> dict[str, str]:
    held = run.sealed.get("lent") or {}
    if missing := [path for path in paths if path not in held]:
        raise SlipwayError(f"No host has lent {', '.join(missing)}. Run again.")
    return {path: held[path] for path in paths}


def lend_replaced(run: Carrier, arguments: Json) -> Json:
    if not run.check_mode:
        run.sealed.put(run.require(arguments)["contents"], "replaced", run.host)
    return {"changed": False}


def take_up(run: Carrier, arguments: Json) -> Json:
    """From a host that has them, from a backup, from kubeadm's hosts, or new."""
    if run.check_mode:
        return {"changed": False}
    now = datetime.now(UTC)
    own = supplied.load(run.state.get("supplied"), now)
    contents = lent(run, arguments["lent"])
    archive = _archived(run, arguments) if arguments["source"] == "backup" or arguments.get("archived") else {}
    if arguments["source"] == "new":
        contents.update(authority.create(own, now))
    elif arguments["source"] == "kubeadm":
        contents = authority.adopted({path: contents[place] for path, place in arguments["places"].items()})
        soundness.check(contents, contents)
    elif arguments["source"] == "backup":
        contents = authority.merged(archive, {**contents, **arguments["rebuilt"]})
    else:
        own_paths = [path for path in arguments["paths"] if path not in {*contents, *arguments["rebuilt"]}]
        contents.update(run.require({"paths": own_paths})["contents"])
        contents.update(arguments["rebuilt"])
        soundness.check(contents, arguments["accepted"])
    if arguments.get("archived") == "take":
        contents[layout.ENCRYPTION_CONFIG] = archive[layout.ENCRYPTION_CONFIG]
    elif arguments.get("archived") == "borrow":
        contents = rotation.borrow(contents, archive)
    if arguments.get("give_back"):
        contents = rotation.give_back(contents)
    if arguments.get("encrypt"):
        contents = rotation.begin_to_encrypt(contents)
    if stage := arguments.get("advance"):
        contents = rotation.advance(contents, stage, own, now)
    run.sealed.put({**own, **contents}, "keys")
    return {"changed": False}


def _archived(run: Carrier, arguments: Json) -> dict[str, str]:
    passphrase = run.setting("slipway_backup_passphrase")
    return backups.read(*backups.to_restore(run.state, arguments["origin"], passphrase))[1]


def send(run: Carrier, arguments: Json) -> Json:
    if run.check_mode:
        return {"changed": True}
    arguments = {"trust": [], "discard": [], "copies": [], "leaves": [], "bootstrap_endpoint": "", **arguments}
    public = {name: arguments.get(name) for name in ("identity", "trust", "discard", "set_aside")}
    return run.call({**public, "contents": json.dumps(_contents(run, arguments))})


def give_back(run: Carrier, arguments: Json) -> Json:
    """Each host gets the same, since this works it out from what all of them were sent."""
    if run.check_mode:
        return {"changed": True}
    keys = rotation.give_back(run.sealed.get("keys"))
    public = {"identity": arguments["identity"], "trust": arguments["trust"], "discard": []}
    return run.call({**public, "contents": json.dumps({path: keys[path] for path in rotation.BORROWING})})


def rewrite(run: Carrier, arguments: Json) -> Json:
    """The host cannot read YAML, so it is told what its configuration covers."""
    path = arguments["config"]
    try:
        rules = encryption.described(required(run.call_function(read_secrets, {"paths": [path]}))["contents"][path])
    except encryption.Unreadable:
        raise SlipwayError(f"{path} is no EncryptionConfiguration, so it is not known what to rewrite.") from None
    result = run.call({**arguments, "rules": rules})
    # Ansible shows nothing of this task's result.
    for line in result.get("changes", ()):
        run.say(f"  {line}")
    for warning in result.get("told", ()):
        run.warn(warning)
    return result


def _contents(run: Carrier, arguments: Json) -> dict[str, str]:
    keys = {**(run.sealed.get("keys") or {}), **(run.sealed.get("files", run.host) or {})}
    contents = {path: keys[path] for path in arguments["copies"]}
    for leaf in (certificates.Leaf(**fields) for fields in arguments["leaves"]):
        issuer = keys[layout.certificate(leaf.issuer)], keys[layout.key(leaf.issuer)]
        certificate, key = certificates.issue(leaf, *issuer, datetime.now(UTC), timedelta(seconds=arguments["life"]))
        run.state.append(f"issued/{run.host}", certificate)
        if leaf.name.startswith("/"):
            contents[leaf.name] = certificate + key
        else:
            contents.update({layout.certificate(leaf.name): certificate, layout.key(leaf.name): key})
    if endpoint := arguments["bootstrap_endpoint"]:
        token = run.sealed.get("bootstrap_token")
        contents[layout.BOOTSTRAP_KUBECONFIG] = parts.kubeconfig_text(endpoint, {"token": token})
    return contents
