"""Sending a host its files as one stream, on an SSH connection of their own.

Ansible starts sftp for each file, on a shared connection that by default compresses as it sends. On a fast link,
the processor then sets the pace.
"""

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from ...module_utils.errors import SlipwayError
from ..ansible_compat.connections import is_default, ssh_arguments, transfer_method
from ..programs import ssh_settings

Send = Callable[[str, str], None]
Item = TypeVar("Item")

# What OpenSSH prefers. It takes almost twice the processor time of AES-GCM, where AES is in hardware.
SLOW_CIPHER = "chacha20-poly1305@openssh.com"
ASK_SECONDS = 5
# With any of these, the operator has said how files travel, or ssh needs Ansible to log in.
LEFT_TO_ANSIBLE = ("password", "pkcs11_provider", "sftp_extra_args", "scp_extra_args")
# It says when it is ready. Then each file follows a line with its size and its path.
# A block of the pipe's size takes little more than half the processor time of a large one.
RECEIVER = (
    "umask 077; echo; "
    'while read -r size path; do dd of="$path" bs=64K count="$size" iflag=fullblock,count_bytes || exit; done'
)


class Broken(Exception):
    """The files may not have arrived. Ansible's own transfer will work, or say why not."""


def command_for(connection: Any, variables: Mapping[str, Any]) -> list[str] | None:
    """The ssh command that runs `RECEIVER`, if this connection suits one."""
    if connection.transport != "ssh" or any(map(connection.get_option, LEFT_TO_ANSIBLE)):
        return None
    program = connection.get_option("ssh_executable")
    if os.path.basename(program) != "ssh" or transfer_method(connection) != "smart":
        return None
    host = str(connection.get_option("host"))
    words = ssh_arguments(connection, program, host)
    if is_default(connection, "ssh_args", variables):
        words = [word for word in words if word != "-C"]
    # ssh takes the first value that it is given.
    own = ["-o", "ControlPath=none", "-T", *_cheapest_ciphers(program, words)]
    return [program, *own, *words, shlex.join(["/bin/sh", "-c", RECEIVER])]


def _cheapest_ciphers(program: str, words: list[str]) -> list[str]:
    """Only reorders those that the operator allows."""
    try:
        allowed = ssh_settings(program, words, ASK_SECONDS).get("ciphers", "").split(",")
    except (SlipwayError, OSError):
        return []
    ordered = sorted(allowed, key=lambda cipher: "-gcm@" not in cipher)
    return ["-o", f"Ciphers={','.join(ordered)}"] if allowed[0] == SLOW_CIPHER else []


@contextmanager
def streaming(command: list[str]) -> Iterator[Send]:
    """Gives a function that sends a file to a path on the host."""
    with _receiver(command) as (link, receiver), _sending(link, receiver) as send:
        yield send


@contextmanager
def in_background(command: list[str], work: Callable[[Send], Iterable[Item]]) -> Iterator[Future[list[Item]]]:
    """`work` gets that function in a thread. The end of the block breaks a stream that has not ended."""
    outcome: Future[list[Item]] = Future()

    def send_all() -> None:
        try:
            with _sending(link, receiver) as send:
                items = list(work(send))
            outcome.set_result(items)
        except Exception as error:
            outcome.set_exception(error)

    with _receiver(command) as (link, receiver):
        # It may be compressing a large file, which is not worth waiting for.
        threading.Thread(target=send_all, daemon=True).start()
        yield outcome


@contextmanager
def _receiver(command: list[str]) -> Iterator[tuple[socket.socket, subprocess.Popen[bytes]]]:
    ours, theirs = socket.socketpair()
    link = theirs.fileno()
    with ours, theirs, subprocess.Popen(command, stdin=link, stdout=link, stderr=subprocess.DEVNULL) as receiver:
        theirs.close()
        try:
            yield ours, receiver
        finally:
            receiver.kill()
            # It wakes a thread that is sending.
            with suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)


@contextmanager
def _sending(link: socket.socket, receiver: subprocess.Popen[bytes]) -> Iterator[Send]:
    def send(source: str, target: str) -> None:
        with open(source, "rb") as file:
            link.sendall(f"{os.fstat(file.fileno()).st_size} {target}\n".encode())
            link.sendfile(file)

    try:
        link.recv(1)  # so that the login does not count as part of the first transfer
        yield send
        link.shutdown(socket.SHUT_WR)
        if receiver.wait():
            raise Broken
    except ConnectionError:
        raise Broken from None
