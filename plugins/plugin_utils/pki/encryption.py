"""The API server's encryption configuration through a rotation and a restore. No message quotes its content."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import yaml

from ...module_utils.components.pieces import parts
from ...module_utils.errors import SlipwayError
from ...module_utils.host.reconcile.resources import digest_of
from ...module_utils.kube.storage.coverage import covers

Json = dict[str, Any]

# The providers whose keys are in the file. Each takes one of this size.
LOCAL, KEY_BYTES = ("secretbox", "aescbc", "aesgcm"), 32
NEW = "slipway-"
# Begins a file that also lists a backup's keys. Then come the file as it is to be again, and the digest of the rest.
BORROWING = "# Until the restored data is rewritten. Then: "


class Unreadable(SlipwayError):
    pass


def created() -> str:
    # secretbox is authenticated, unlike aescbc, and needs no rotation by write count, unlike aesgcm.
    providers = [{"secretbox": {"keys": [_new_key("key1")]}}, {"identity": {}}]
    rules = [{"resources": ["secrets"], "providers": providers}]
    return parts.document(
        {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules}
    )


def with_first_provider_last(text: str) -> str:
    """Of one that `created` has made, this turns the encryption of new values off, or on again."""
    document = parsed(text)
    for rule in document["resources"]:
        rule["providers"].append(rule["providers"].pop(0))
    return parts.document(document)


def parsed(text: str) -> Json:
    try:
        # By way of JSON, so that rules that share a YAML anchor become separate.
        document: Json = json.loads(json.dumps(yaml.safe_load(text), default=str))
        rules = document["resources"]
        if document["kind"] == "EncryptionConfiguration" and rules and all(map(_is_rule, rules)):
            return document
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        pass
    raise Unreadable("An encryption configuration of the hosts' or the backup's is no EncryptionConfiguration.")


def with_new_keys(text: str, now: datetime) -> str:
    """They only read. A stored value names its key, so no name may come twice, not even after a restore."""
    document = parsed(text)
    for keys in _writing_keys(document):
        keys.append(_new_key(f"{NEW}{now:%Y%m%d%H%M%S}-{secrets.token_hex(3)}"))
    return parts.document(document)


def switched(text: str) -> str:
    document = parsed(text)
    for keys in _writing_keys(document):
        if str(keys[-1]["name"]).startswith(NEW):
            keys.insert(0, keys.pop())
    return parts.document(document)


def without_old_keys(text: str) -> str:
    document = parsed(text)
    for keys in _writing_keys(document):
        del keys[1:]
    for rule in document["resources"]:
        rule["providers"][1:] = [each for each in rule["providers"][1:] if _kind(each) not in LOCAL]
    return parts.document(document)


def borrowing(own: str, theirs: str) -> str:
    """It writes as `own` does, and also reads all that `theirs` could."""
    document, other = parsed(own), parsed(theirs)
    for rule in other["resources"]:
        if more := [name for name in rule["resources"] if not _rules_for(document, name)]:
            document["resources"].append({"resources": more, "providers": [{"identity": {}}]})
    # Each pattern of either file stands for the resources that no narrower one names.
    for name in [name for each in (document, other) for rule in each["resources"] for name in rule["resources"]]:
        providers = _rules_for(document, name)[0]["providers"]
        offered = [each for rule in _rules_for(other, name) for each in rule["providers"]] or [{"identity": {}}]
        for at, provider in enumerate(offered):
            is_known = set(_keys(provider)) <= {key for each in providers for key in _keys(each)}
            # A KMS that only read may be gone, and no API server is ready without each one that it lists.
            if not (is_known or (at and _kind(provider) == "kms")):
                providers.append(provider)
    _require_each_kms_once(document)
    text = parts.document(document)
    return f"{BORROWING}{base64.b64encode(given_back(own).encode()).decode()} {digest_of(text)}\n{text}"


def given_back(text: str) -> str:
    """A file that the operator has edited meanwhile stays as it is, since data may need what was added."""
    first, _end, rest = text.partition("\n")
    if not first.startswith(BORROWING):
        return text
    before, _space, digest = first.removeprefix(BORROWING).partition(" ")
    return base64.b64decode(before).decode() if digest == digest_of(rest) else rest


def _rules_for(document: Json, name: str) -> list[Json]:
    """The first pattern that covers it decides. Kubernetes joins the rules that repeat one."""
    rules = document["resources"]
    pattern = next((each for rule in rules for each in rule["resources"] if covers(each, name)), None)
    return [rule for rule in rules if pattern in rule["resources"]]


def _require_each_kms_once(document: Json) -> None:
    """Or no API server would start."""
    listed = [each["kms"] for rule in document["resources"] for each in rule["providers"] if _kind(each) == "kms"]
    names = [each["name"] for each in listed]
    if twice := [each["name"] for each in listed if each.get("apiVersion") == "v2" and names.count(each["name"]) > 1]:
        raise SlipwayError(
            f"Nothing was restored. The backup has data under the KMS {twice[0]} that the hosts' encryption "
            "configuration puts under several rules, and only one rule may name a KMS. Give the hosts' file the rules "
            "of the backup's, accept it with `site`, and restore again."
        )


def described(text: str) -> list[Json]:
    """What is public of each rule: its `resources`, and how a stored value begins for each key, the writer first."""
    return [
        {"resources": rule["resources"], "prefixes": _prefixes(rule), "has_key": _kind(rule["providers"][0]) in LOCAL}
        for rule in parsed(text)["resources"]
    ]


def _prefixes(rule: Json) -> list[str]:
    """One comes twice if two different keys share a name."""
    return [prefix for prefix, _secret in dict.fromkeys(key for each in rule["providers"] for key in _keys(each))]


def _is_rule(rule: Json) -> bool:
    names, providers = rule["resources"], rule["providers"]
    has_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return bool(has_names and names and providers and all(list(_keys(each)) for each in providers))


def _kind(provider: Json) -> str:
    return next((kind for kind in (*LOCAL, "kms") if provider.get(kind)), "identity")


def _keys(provider: Json) -> Iterator[tuple[str, str]]:
    """Each one's prefix and secret."""
    kind = _kind(provider)
    if kind in LOCAL:
        yield from ((f"k8s:enc:{kind}:v1:{key['name']}:", key["secret"]) for key in provider[kind]["keys"])
    elif kind == "kms":
        yield f"k8s:enc:kms:{provider[kind].get('apiVersion') or 'v1'}:{provider[kind]['name']}:", ""
    else:
        yield "", ""


def _writing_keys(document: Json) -> Iterator[list[Json]]:
    """The keys of each rule's first provider."""
    first = (rule["providers"][0] for rule in document["resources"])
    return (each[_kind(each)]["keys"] for each in first if _kind(each) in LOCAL)


def _new_key(name: str) -> Json:
    return {"name": name, "secret": base64.b64encode(secrets.token_bytes(KEY_BYTES)).decode()}
