"""In the place of Kubespray's nginx: leads from the loopback to the API server whose address is the argument."""

import asyncio
import contextlib
import sys

PORT = 6443


async def copy(source, target):
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(1 << 16):
            target.write(data)
            await target.drain()


async def relay(from_client, to_client):
    with contextlib.closing(to_client), contextlib.suppress(OSError):
        from_server, to_server = await asyncio.open_connection(sys.argv[1], PORT)
        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))


async def main():
    server = await asyncio.start_server(relay, "127.0.0.1", PORT)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
