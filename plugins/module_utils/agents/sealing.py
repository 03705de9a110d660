"""Encrypting a backup: OpenSSL's `enc` format, followed by an HMAC, which that format lacks."""

from __future__ import annotations

import hashlib
import hmac
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, cast

from .archive import Unusable

MAGIC = b"Salted__"
ROUNDS = 600_000
MAC_BYTES = 32
CIPHER = ["openssl", "enc", "-aes-256-cbc", "-pbkdf2", "-iter", str(ROUNDS), "-md", "sha256"]


def is_sealed(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def seal(source: str, target: str, passphrase: str) -> None:
    with open(source, "rb") as plain, open(target, "wb") as file:
        with _openssl("-e", passphrase, plain) as sealed:
            shutil.copyfileobj(sealed, file)
        file.flush()
        file.write(_mac(target, passphrase, file.tell()))
        file.flush()
        os.fsync(file.fileno())


def fitting(path: str, passphrases: Sequence[str]) -> str:
    """The one that the file was sealed with."""
    if not any(passphrases):
        raise Unusable("is encrypted. Set slipway_backup_passphrase")
    with open(path, "rb") as file:
        end = file.seek(max(0, os.path.getsize(path) - MAC_BYTES))
        mac = file.read()
    for passphrase in filter(None, passphrases):
        if hmac.compare_digest(mac, _mac(path, passphrase, end)):
            return passphrase
    raise Unusable("is truncated or damaged, or has another passphrase")


@contextmanager
def opened(path: str, *passphrases: str) -> Iterator[IO[bytes]]:
    """The content of a file, sealed or not. It comes through a pipe, and so never lies open on a disk."""
    if not is_sealed(path):
        with open(path, "rb") as file:
            yield file
        return
    passphrase = fitting(path, passphrases)
    cutting = ["head", "-c", str(os.path.getsize(path) - MAC_BYTES)]
    with open(path, "rb") as file, subprocess.Popen(cutting, stdin=file, stdout=subprocess.PIPE) as body:
        sealed = cast("IO[bytes]", body.stdout)
        with _openssl("-d", passphrase, sealed) as plain:
            yield plain


def _mac(path: str, passphrase: str, size: int) -> bytes:
    with open(path, "rb") as file:
        header = file.read(min(size, len(MAGIC) + 8))
        key = hashlib.pbkdf2_hmac("sha256", passphrase.encode(), b"mac" + header, ROUNDS)
        mac = hmac.new(key, header, "sha256")
        while block := file.read(min(size - file.tell(), 1 << 20)):
            mac.update(block)
    return mac.digest()


@contextmanager
def _openssl(direction: str, passphrase: str, source: IO[bytes]) -> Iterator[IO[bytes]]:
    if not shutil.which("openssl"):
        raise Unusable("needs the program openssl, which is not installed")
    theirs, ours = os.pipe()
    with open(theirs, "rb"):
        with open(ours, "wb") as pipe:
            pipe.write(f"{passphrase}\n".encode())
        command, output = [*CIPHER, direction, "-pass", f"fd:{theirs}"], subprocess.PIPE
        with subprocess.Popen(command, stdin=source, stdout=output, stderr=output, pass_fds=[theirs]) as child:
            yield cast("IO[bytes]", child.stdout)
            complaint = child.communicate()[1]
    if child.returncode:
        raise Unusable(f"cannot pass through openssl: {complaint.decode(errors='replace')[-300:]}")
