"""The relay, between two addresses of the loopback."""

import asyncio
import contextlib

from ansible_collections.slipway.k8s.plugins.module_utils.agents import metrics_relay

OUTER, PAGE = "127.0.0.2", b"metric 1\n" * 200_000


@contextlib.asynccontextmanager
async def relayed():
    async def answer(reader, writer):
        with contextlib.closing(writer):
            if await reader.read():
                writer.write(PAGE)
                await writer.drain()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as program:
        port = program.sockets[0].getsockname()[1]
        relay = asyncio.ensure_future(metrics_relay.Relay(port).serve(OUTER))
        await asyncio.sleep(0)
        yield program, port
        relay.cancel()


async def scrape(port):
    reader, writer = await asyncio.open_connection(OUTER, port)
    with contextlib.closing(writer), contextlib.suppress(OSError):
        writer.write(b"GET")
        writer.write_eof()
        return await asyncio.wait_for(reader.read(), 30)
    return b""


def test_a_whole_answer_passes_and_a_program_that_is_down_gives_none():
    async def run():
        async with relayed() as (program, port):
            assert await scrape(port) == PAGE
            program.close()
            assert await scrape(port) == b""

    asyncio.run(run())


def test_connections_are_limited_and_an_ended_one_makes_room(monkeypatch):
    monkeypatch.setattr(metrics_relay, "AT_ONCE", 1)

    async def run():
        async with relayed() as (_program, port):
            reader, idler = await asyncio.open_connection(OUTER, port)
            assert await scrape(port) == b""
            idler.write_eof()
            await asyncio.wait_for(reader.read(), 30)
            idler.close()
            assert await scrape(port) == PAGE

    asyncio.run(run())
