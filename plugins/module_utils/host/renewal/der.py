"""The encoding of certificates and of requests for them."""

from __future__ import annotations


def encoded(tag: int, content: bytes) -> bytes:
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    digits = len(content).to_bytes((len(content).bit_length() + 7) // 8, "big")
    return bytes([tag, 0x80 | len(digits)]) + digits + content


def elements(data: bytes) -> list[tuple[int, bytes]]:
    """Split DER into (tag, content) pairs that cover it exactly."""
    found, position = [], 0
    while position < len(data):
        if len(data) - position < 2 or data[position] & 0x1F == 0x1F:
            raise ValueError("it is not valid DER")
        tag, length = data[position : position + 2]
        position += 2
        if length & 0x80:
            digits = data[position : position + (length & 0x7F)]
            position += length & 0x7F
            length = int.from_bytes(digits, "big")
            if length < 0x80 or digits[0] == 0:
                raise ValueError("it is not valid DER")
        if position + length > len(data):
            raise ValueError("it is cut short")
        found.append((tag, data[position : position + length]))
        position += length
    return found
