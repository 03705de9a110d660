"""The names in a PKCS#10 certificate request (RFC 2986), read strictly with the standard library.

Whatever a kubelet would not send is an error, so that the signer cannot find a name that this reader missed.
The signature is not checked: the API server does that when the request is created.
"""

from __future__ import annotations

import base64
import ipaddress
import re
from dataclasses import dataclass

from . import der

_BOOLEAN, _INTEGER, _BIT_STRING, _OCTET_STRING, _OID, _SEQUENCE, _SET = 0x01, 0x02, 0x03, 0x04, 0x06, 0x30, 0x31
_UTF8_STRING, _PRINTABLE_STRING, _ATTRIBUTES, _DNS_NAME, _IP_ADDRESS = 0x0C, 0x13, 0xA0, 0x82, 0x87
_EXTENSION_REQUEST = bytes.fromhex("2a864886f70d01090e")
_SUBJECT_ALT_NAME = bytes.fromhex("551d11")
_SUBJECT_PARTS = {bytes.fromhex("550403"): "CN", bytes.fromhex("55040a"): "O"}
_PEM = re.compile(rb"-----BEGIN CERTIFICATE REQUEST-----\r?\n([A-Za-z0-9+/=\r\n]+)-----END CERTIFICATE REQUEST-----\s*")


@dataclass(frozen=True)
class Request:
    subject: list[tuple[str, str]]
    dns_names: list[str]
    addresses: list[ipaddress.IPv4Address | ipaddress.IPv6Address]


def parse(pem: bytes) -> Request:
    """Raises ValueError with the cause."""
    block = _PEM.fullmatch(pem)
    if block is None:
        raise ValueError("it is not a single PEM certificate request")
    (request,) = _fields(base64.b64decode(b"".join(block[1].split()), validate=True), _SEQUENCE)
    info, _, _ = _fields(request, _SEQUENCE, _SEQUENCE, _BIT_STRING)
    version, subject, _, attributes = _fields(info, _INTEGER, _SEQUENCE, _SEQUENCE, _ATTRIBUTES)
    if version != b"\0":
        raise ValueError("its version is unknown")
    names = _alternative_names(attributes)
    if any(tag not in (_DNS_NAME, _IP_ADDRESS) for tag, _ in names):
        raise ValueError("it has an alternative name that is neither a DNS name nor an IP address")
    return Request(
        [pair for part in _each(subject, _SET) for pair in _subject_set(part)],
        [value.decode("ascii") for tag, value in names if tag == _DNS_NAME],
        [ipaddress.ip_address(value) for tag, value in names if tag == _IP_ADDRESS],
    )


def _subject_set(part: bytes) -> list[tuple[str, str]]:
    """Go puts several organisations into one set, and nothing else."""
    pairs = [_subject_part(pair) for pair in _each(part, _SEQUENCE)]
    if len(pairs) != 1 and {kind for kind, _ in pairs} != {"O"}:
        raise ValueError("its structure is not that of a kubelet's request")
    return pairs


def _subject_part(pair: bytes) -> tuple[str, str]:
    printable = [tag for tag, _ in der.elements(pair)][1:] == [_PRINTABLE_STRING]
    oid, text = _fields(pair, _OID, _PRINTABLE_STRING if printable else _UTF8_STRING)
    return _SUBJECT_PARTS.get(oid, oid.hex()), text.decode()


def _alternative_names(attributes: bytes) -> list[tuple[int, bytes]]:
    if not attributes:
        return []
    (attribute,) = _fields(attributes, _SEQUENCE)
    oid, values = _fields(attribute, _OID, _SET)
    if oid != _EXTENSION_REQUEST:
        raise ValueError("it has an attribute other than the extension request")
    (sequence,) = _fields(values, _SEQUENCE)
    extensions = _each(sequence, _SEQUENCE)
    if not extensions:
        return []
    layout = (_OID, _BOOLEAN, _OCTET_STRING) if len(der.elements(extensions[0])) == 3 else (_OID, _OCTET_STRING)
    extension = _fields(extensions[0], *layout)
    if len(extensions) > 1 or extension[0] != _SUBJECT_ALT_NAME:
        raise ValueError("it asks for an extension other than alternative names")
    (names,) = _fields(extension[-1], _SEQUENCE)
    return der.elements(names)


def _fields(data: bytes, *tags: int) -> list[bytes]:
    elements = der.elements(data)
    if tuple(tag for tag, _ in elements) != tags:
        raise ValueError("its structure is not that of a kubelet's request")
    return [content for _, content in elements]


def _each(data: bytes, tag: int) -> list[bytes]:
    return _fields(data, *[tag] * len(der.elements(data)))
