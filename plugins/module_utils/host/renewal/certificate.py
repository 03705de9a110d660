"""Reading a certificate, and making the same one with other dates.

A renewal keeps the key, the subject, the names and the usages. So what it hands out is of no use to anybody but the
holder, and replaces a single file.
"""

from __future__ import annotations

import base64
import calendar
import hashlib
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import der

# So that a host whose clock is slightly behind accepts a fresh certificate.
BACKDATING = 300
BLOCK = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----\n?")
_INTEGER, _BIT_STRING, _UTC_TIME, _GENERALIZED_TIME, _SEQUENCE, _VERSION = 0x02, 0x03, 0x17, 0x18, 0x30, 0xA0
_COMMON_NAME = bytes.fromhex("550403")


@dataclass(frozen=True)
class Certificate:
    pem: str
    # What the signature is of.
    signed: bytes
    signature: bytes
    version: bytes
    algorithm: bytes
    issuer: bytes
    start: int
    end: int
    subject: bytes
    public_key: bytes
    extensions: bytes

    @property
    def lineage(self) -> str:
        """The same for all of its renewals, and for no other."""
        return hashlib.sha256(self._with(b"", b"")).hexdigest()

    @property
    def common_name(self) -> str:
        pairs = (der.elements(pair) for part in _inside(self.subject) for pair in _contents(part))
        return next((pair[1][1].decode(errors="replace") for pair in pairs if pair[0][1] == _COMMON_NAME), "")

    def left(self, now: float, life: float) -> float:
        """The share of its life. A renewal starts in the past, so that is at most the `life` of new ones."""
        return (self.end - now) / max(1, min(life, self.end - self.start - BACKDATING))

    def renewed(self, now: float, life: float, sign: Callable[[bytes], bytes]) -> Certificate:
        """It starts when this one was made, so that a clock that has jumped ahead makes none that is not valid yet."""
        start = min(now - BACKDATING, max(self.start, self.end - life - BACKDATING))
        serial = der.encoded(_INTEGER, b"\x01" + secrets.token_bytes(18))
        signed = self._with(serial, der.encoded(_SEQUENCE, _time(start) + _time(now + life)))
        whole = signed + self.algorithm + der.encoded(_BIT_STRING, b"\0" + sign(signed))
        return parse(as_pem("CERTIFICATE", der.encoded(_SEQUENCE, whole)))

    def _with(self, serial: bytes, dates: bytes) -> bytes:
        parts = self.version, serial, self.algorithm, self.issuer, dates, self.subject, self.public_key, self.extensions
        return der.encoded(_SEQUENCE, b"".join(parts))


def parse(text: str) -> Certificate:
    """The first in the text. Raises ValueError."""
    block = BLOCK.search(text)
    if block is None:
        raise ValueError("it holds no certificate")
    signed, _algorithm, signature = der.elements(_only(base64.b64decode(block[1])))
    fields = [der.encoded(*each) for each in der.elements(signed[1])]
    version = fields.pop(0) if fields and fields[0][0] == _VERSION else b""
    _serial, algorithm, issuer, dates, subject, public_key, *more = fields
    start, end = (_seconds(*each) for each in der.elements(_only(dates)))
    whole, rest = der.encoded(*signed), (subject, public_key, b"".join(more))
    return Certificate(block[0].rstrip() + "\n", whole, signature[1][1:], version, algorithm, issuer, start, end, *rest)


def all_in(text: str) -> list[Certificate]:
    """Those that are sound."""
    found = []
    for block in BLOCK.finditer(text):
        try:
            found.append(parse(block[0]))
        except ValueError:
            continue
    return found


def as_pem(label: str, content: bytes) -> str:
    lines = re.findall(".{1,64}", base64.b64encode(content).decode())
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----", ""])


def day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _contents(data: bytes) -> list[bytes]:
    return [content for _tag, content in der.elements(data)]


def _only(data: bytes) -> bytes:
    (content,) = _contents(data)
    return content


def _inside(data: bytes) -> list[bytes]:
    return _contents(_only(data))


def _seconds(tag: int, text: bytes) -> int:
    century = "" if tag != _UTC_TIME else "19" if text >= b"50" else "20"
    return calendar.timegm(time.strptime(century + text.decode(), "%Y%m%d%H%M%SZ"))


def _time(seconds: float) -> bytes:
    """RFC 5280 has two digits for the year until 2049."""
    text = time.strftime("%Y%m%d%H%M%SZ", time.gmtime(seconds)).encode()
    return der.encoded(_UTC_TIME, text[2:]) if text < b"2050" else der.encoded(_GENERALIZED_TIME, text)
