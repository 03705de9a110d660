"""Takes connections at the host's address to the same ports on the loopback, where programs serve their metrics.

It has no credentials and reads nothing that passes, so TLS and authentication stay between scraper and program.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from .passes import listener

CONNECT_SECONDS = 5
# Prometheus keeps a connection between scrapes, and opens another if that has ended.
IDLE_SECONDS = 300
# Each takes one of the program's own, and etcd must not run out of them.
AT_ONCE = 64


class Relay:
    def __init__(self, port: int) -> None:
        self._port, self._open = port, 0

    async def serve(self, address: str) -> None:
        server = await asyncio.start_server(self._relay, sock=listener(address, self._port))
        await server.serve_forever()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open += 1
        try:
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                if self._open <= AT_ONCE:
                    await self._join(reader, writer)
        finally:
            writer.close()
            self._open -= 1

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, questions = await asyncio.wait_for(asyncio.open_connection("127.0.0.1", self._port), CONNECT_SECONDS)
        asking = asyncio.ensure_future(_ask(reader, questions))
        try:
            await _pump(answers, writer)
        finally:
            asking.cancel()
            questions.close()


async def _ask(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A client may end its side, and still await the answer."""
    with contextlib.suppress(OSError, asyncio.TimeoutError):
        await _pump(reader, writer)
    with contextlib.suppress(OSError):
        writer.write_eof()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while block := await asyncio.wait_for(reader.read(65536), IDLE_SECONDS):
        writer.write(block)
        await asyncio.wait_for(writer.drain(), IDLE_SECONDS)


async def serve(address: str, ports: list[int]) -> None:
    await asyncio.gather(*(Relay(port).serve(address) for port in ports))


def main() -> None:
    asyncio.run(serve(**json.loads(Path(sys.argv[1]).read_text())))
