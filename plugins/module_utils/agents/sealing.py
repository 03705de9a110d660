"""Encrypting a backup: OpenSSL's `enc` format, followed by an HMAC, which that format lacks."""

from __future__ import annotations

import hashlib
import hmac
import os
import shutil
import subprocess

from .archive import Unusable

MAGIC = b"Salted__"
ROUNDS = 600_000
MAC_BYTES = 32
CIPHER = ["openssl", "enc", "-aes-256-cbc", "-pbkdf2", "-iter", str(ROUNDS), "-md", "sha256", "-pass", "stdin"]


def is_sealed(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def seal(source: str, target: str, passphrase: str) -> None:
    _openssl(["-e", "-in", source, "-out", target], passphrase)
    mac = _mac(target, passphrase)
    with open(target, "ab") as file:
        file.write(mac)
        file.flush()
        os.fsync(file.fileno())


def unseal(source: str, target: str, passphrase: str) -> None:
    body = f"{target}.sealed"
    try:
        shutil.copyfile(source, body)
        with open(body, "r+b") as file:
            end = file.seek(max(0, os.path.getsize(body) - MAC_BYTES))
            mac = file.read()
            file.truncate(end)
        if not hmac.compare_digest(mac, _mac(body, passphrase)):
            raise Unusable("is truncated or damaged, or has another passphrase")
        _openssl(["-d", "-in", body, "-out", target], passphrase)
    finally:
        os.unlink(body)


def _mac(path: str, passphrase: str) -> bytes:
    with open(path, "rb") as file:
        header = file.read(len(MAGIC) + 8)
        key = hashlib.pbkdf2_hmac("sha256", passphrase.encode(), b"mac" + header, ROUNDS)
        mac = hmac.new(key, header, "sha256")
        while block := file.read(1 << 20):
            mac.update(block)
    return mac.digest()


def _openssl(words: list[str], passphrase: str) -> None:
    if not shutil.which("openssl"):
        raise Unusable("needs the program openssl, which is not installed")
    done = subprocess.run(
        [*CIPHER, *words], input=f"{passphrase}\n".encode(), capture_output=True, timeout=3600, check=False
    )
    if done.returncode:
        raise Unusable(f"cannot pass through openssl: {done.stderr.decode(errors='replace')[-300:]}")
