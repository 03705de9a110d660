"""An nftables table that neither a firewall's reload nor the end of this process takes away.

It is kept twice. The kernel lets nobody but this process touch the owned copy, and `flush ruleset` skips it, but it
ends with the process. The plain copy outlives the process, and is put back as soon as something deletes it.
"""

from __future__ import annotations

import contextlib
import ctypes
import socket
from collections.abc import Callable

NETLINK_NETFILTER = 12
NFTABLES_EVENTS = 1 << 6
FAMILIES = ("ip", "ip6", "inet")


class Table:
    def __init__(self, name: str) -> None:
        self._name = name
        # The owner is a netlink socket, which the program nft would close as it ends.
        self._library = ctypes.CDLL("libnftables.so.1")
        self._library.nft_ctx_new.restype = ctypes.c_void_p
        self._library.nft_ctx_get_error_buffer.restype = ctypes.c_char_p
        self._library.nft_ctx_get_output_buffer.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p(self._library.nft_ctx_new(0))
        self._library.nft_ctx_buffer_output(self._context)
        self._library.nft_ctx_buffer_error(self._context)
        self._body = ""
        # Why there is no owned copy, which takes Linux 5.12 and nftables 0.9.9.
        self.unowned = ""

    def keep(self, body: str) -> None:
        """Each copy changes in one transaction."""
        is_new = body != self._body
        is_lost = not is_new and self._run(f"list chain inet {self._name} input")
        if (is_new or is_lost) and (error := self._run(f"{self._deletion()}table inet {self._name} {{\n{body}}}\n")):
            raise SystemExit(f"Error: nftables does not take the rules: {error}")
        if is_new and not self.unowned:
            owned = f"table inet {self._name}-owned"
            earlier = f"delete {owned}\n" if self._body else ""
            self.unowned = self._run(f"{earlier}{owned} {{\nflags owner\n{body}}}\n")
            if self.unowned and earlier:
                raise SystemExit(f"Error: nftables does not take the rules: {self.unowned}")
        self._body = body

    def remove(self) -> None:
        if error := self._run(self._deletion()):
            raise SystemExit(error)

    def watch(self, touched: Callable[[], None]) -> None:
        """Never returns."""
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as events:
            events.bind((0, NFTABLES_EVENTS))
            while True:
                # An error means that events were lost.
                with contextlib.suppress(OSError):
                    if self._name.encode() not in events.recv(65536):
                        continue
                touched()

    def _deletion(self) -> str:
        """Only a table that exists can be deleted."""
        return "".join(f"{verb} table {family} {self._name}\n" for family in FAMILIES for verb in ("add", "delete"))

    def _run(self, script: str) -> str:
        """The error, if any."""
        status = self._library.nft_run_cmd_from_buffer(self._context, script.encode())
        # Reading a buffer also empties it.
        self._library.nft_ctx_get_output_buffer(self._context)
        error = self._library.nft_ctx_get_error_buffer(self._context).decode(errors="replace")
        return (error.strip() or "it gives no reason") if status else ""
