"""`slipway_authentication`: an AuthenticationConfiguration. Only the API server can compile its CEL expressions."""

from __future__ import annotations

import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ....module_utils.components.pieces.api_documents import CONFIG_GROUP, RESERVED_PREFIXES
from .. import values
from .forms import Document
from .schema import Fields, one_of, repeated, text

MOST_ISSUERS = 64


def _url(value: Any) -> str:
    url = text(value).strip()
    try:
        is_sound = values.web_url(url).startswith("https://") and "@" not in urlsplit(url).netloc
    except ValueError:
        is_sound = False
    values.expect(is_sound, "an https:// URL without a login or a query")
    # A token's issuer must match to the letter, with any last slash.
    return url


def _certificates(value: Any) -> str:
    values.expect("PRIVATE KEY" not in text(value), "certificates only, but it holds a private key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=value.encode("ascii", "ignore").decode())
    except (ValueError, ssl.SSLError):
        values.expect(not value, "the PEM text itself, not a path or base64: lookup('file', 'ca.crt') gives it")
    return str(value).removeprefix("\ufeff")


def _issuer_faults(issuer: dict[str, Any]) -> Iterator[str]:
    if len(issuer["audiences"]) > 1 and "audienceMatchPolicy" not in issuer:
        yield "several audiences need `audienceMatchPolicy: MatchAny`"
    if repeated(issuer["audiences"]) or not all(issuer["audiences"]):
        yield "an audience is empty or comes twice"
    if issuer.get("discoveryURL", "").rstrip("/") == issuer["url"].rstrip("/"):
        yield "discoveryURL must differ from url, or be left out"


def _source_faults(given: dict[str, Any]) -> Iterator[str]:
    if given.get("claim") and given.get("expression"):
        yield "give claim or expression, not both"


def _name_faults(given: dict[str, Any]) -> Iterator[str]:
    yield from _source_faults(given)
    if given.get("claim") and "prefix" not in given:
        yield 'claim needs a prefix, such as "oidc:", or "" for none'
    elif given.get("expression") and "prefix" in given:
        yield "an expression takes no prefix"
    elif given.get("prefix") and not given.get("claim"):
        yield "a prefix needs a claim, or nothing is read from the token"
    elif given.get("prefix", "").startswith(RESERVED_PREFIXES):
        yield f'the prefix {given["prefix"]} is for the cluster\'s own users and groups, so use one such as "oidc:"'


def _mapping_faults(mappings: dict[str, Any]) -> Iterator[str]:
    if not (mappings["username"].get("claim") or mappings["username"].get("expression")):
        yield "username needs a claim or an expression"


def _rule_faults(rule: dict[str, Any]) -> Iterator[str]:
    yield from _source_faults(rule)
    if not (rule.get("claim") or rule.get("expression")):
        yield "give a claim or an expression"
    elif rule.get("message" if rule.get("claim") else "requiredValue"):
        yield "requiredValue goes only with claim, and message only with expression"


def _anonymous_faults(anonymous: dict[str, Any]) -> Iterator[str]:
    if anonymous.get("conditions") and not anonymous["enabled"]:
        yield "conditions need `enabled: true`"


def _faults(body: dict[str, Any]) -> Iterator[str]:
    issuers = [each["issuer"] for each in body.get("jwt", [])]
    for key in ("url", "discoveryURL"):
        yield from (f"two issuers have the {key} {url}" for url in repeated(i[key] for i in issuers if key in i))
    if len(issuers) > MOST_ISSUERS:
        yield f"Kubernetes takes at most {MOST_ISSUERS} issuers"


_ISSUER = Fields(
    {
        "url": _url,
        "discoveryURL": _url,
        "certificateAuthority": _certificates,
        "audiences": [text],
        "audienceMatchPolicy": one_of("MatchAny"),
        "egressSelectorType": one_of("controlplane", "cluster"),
    },
    ("url", "audiences"),
    _issuer_faults,
)
_NAME = Fields(dict.fromkeys(("claim", "prefix", "expression"), text), (), _name_faults)
_MAPPINGS = Fields(
    {
        "username": _NAME,
        "groups": _NAME,
        "uid": Fields({"claim": text, "expression": text}, (), _source_faults),
        "extra": [Fields({"key": text, "valueExpression": text}, ("key", "valueExpression"))],
    },
    ("username",),
    _mapping_faults,
)
_CLAIM_RULE = Fields(dict.fromkeys(("claim", "requiredValue", "expression", "message"), text), (), _rule_faults)
_JWT = Fields(
    {
        "issuer": _ISSUER,
        "claimValidationRules": [_CLAIM_RULE],
        "claimMappings": _MAPPINGS,
        "userValidationRules": [Fields({"expression": text, "message": text}, ("expression",))],
    },
    ("issuer", "claimMappings"),
)
_ANONYMOUS = Fields(
    {"enabled": values.boolean, "conditions": [Fields({"path": text}, ("path",))]}, ("enabled",), _anonymous_faults
)
DOCUMENT = Document(
    "AuthenticationConfiguration",
    tuple(f"{CONFIG_GROUP}/{version}" for version in ("v1", "v1beta1", "v1alpha1")),
    Fields({"jwt": [_JWT], "anonymous": _ANONYMOUS}, (), _faults),
)
