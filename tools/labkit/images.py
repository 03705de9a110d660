"""Container images of one layer, as archives for `ctr images import`."""

import hashlib
import io
import json
import struct
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from labkit import machine
from labkit.shell import call

PAUSE = "lab.local/pause:1"
BUSYBOX = "lab.local/busybox:1"
MEDIA_TYPE = "application/vnd.oci.image"
# struct vfs_cap_data: revision 2 with the effective flag; CAP_NET_BIND_SERVICE permitted.
MAY_BIND_LOW_PORTS = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode("ascii")
# By architecture: ELF's number for it, and a loop around the system call `pause`, or `ppoll` on nothing.
PAUSE_CODE = {
    "amd64": (62, bytes.fromhex("b822000000 0f05 ebf7")),
    "arm64": (
        183,
        struct.pack("<7I", 0xD2800000, 0xD2800001, 0xD2800002, 0xD2800003, 0xD2800928, 0xD4000001, 0x17FFFFFA),
    ),
}


class Member(NamedTuple):
    header: tarfile.TarInfo
    content: bytes = b""


def coredns_name(version: str) -> str:
    return f"lab.local/coredns:{version}"


def pause() -> bytes:
    """Like the official image: one program that only waits, and no tool."""
    number, code = PAUSE_CODE[machine.architecture()]
    start, headers = 0x400000, 64 + 56
    size = headers + len(code)
    # An ELF header, and one segment that loads the whole file.
    elf = struct.pack(
        "<4s4B8x2HI3QI6H", b"\x7fELF", 2, 1, 1, 0, 2, number, 1, start + headers, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    segment = struct.pack("<2I6Q", 1, 5, 0, start, start, size, size, 0x10000)
    return _image(
        PAUSE, [_file("pause", elf + segment + code, 0o755)], {"Entrypoint": ["/pause"], "User": "65535:65535"}
    )


def busybox(program: Path, name: str = BUSYBOX) -> bytes:
    applets = [applet for applet in call(program, "--list").split() if applet != "busybox"]
    files = [
        *(_folder(name) for name in ("bin", "etc", "root")),
        _folder("tmp", 0o1777),
        _file("etc/passwd", b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
        _file("etc/group", b"root:x:0:\nnogroup:x:65534:\n"),
        _file("bin/busybox", program.read_bytes(), 0o755),
        *(_link(f"bin/{applet}", "busybox") for applet in applets),
    ]
    return _image(name, files, {"Cmd": ["sh"], "Env": ["PATH=/bin"]})


def coredns(program: Path, version: str) -> bytes:
    """Like the official image: not root, with a file capability for port 53."""
    member = _file("coredns", program.read_bytes(), 0o755)
    member.header.pax_headers = {"SCHILY.xattr.security.capability": MAY_BIND_LOW_PORTS}
    return _image(coredns_name(version), [member], {"Entrypoint": ["/coredns"], "User": "65532:65532"})


def around(name: str, program: str, content: bytes) -> bytes:
    """For a static program."""
    return _image(name, [_folder("bin"), _file(f"bin/{program}", content, 0o755)], {"Env": ["PATH=/bin"]})


def starting(name: str, program: Path, user: str) -> bytes:
    """Like an image without a distribution: one static program, which is its entry point."""
    members = [_folder("bin"), _folder("tmp", 0o1777), _file(f"bin/{program.name}", program.read_bytes(), 0o755)]
    return _image(name, members, {"Entrypoint": [f"/bin/{program.name}"], "Env": ["PATH=/bin"], "User": user})


def of_files(name: str, files: dict[str, Path]) -> bytes:
    """For programs with their libraries, by their paths in the image."""
    members = [_file(path, source.read_bytes(), 0o755) for path, source in sorted(files.items())]
    return _image(name, members, {"Env": ["PATH=/bin"]})


def _image(name: str, files: list[Member], settings: dict[str, object]) -> bytes:
    blobs = []

    def add_blob(kind: str, content: bytes) -> dict[str, object]:
        digest = hashlib.sha256(content).hexdigest()
        blobs.append(_file(f"blobs/sha256/{digest}", content))
        return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    layer = add_blob("layer.v1.tar", _tar(files))
    root = {"type": "layers", "diff_ids": [layer["digest"]]}
    platform = {"architecture": machine.architecture(), "os": "linux"}
    config = add_blob("config.v1+json", _json({**platform, "config": settings, "rootfs": root}))
    manifest = {"schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.manifest.v1+json", "config": config, "layers": [layer]}
    names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
    index = {"schemaVersion": 2, "manifests": [{**add_blob("manifest.v1+json", _json(manifest)), "annotations": names}]}
    return _tar(
        [_file("oci-layout", _json({"imageLayoutVersion": "1.0.0"})), _file("index.json", _json(index)), *blobs]
    )


def _json(value: object) -> bytes:
    return json.dumps(value).encode()


def _tar(members: Iterable[Member]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for member in members:
            tar.addfile(member.header, io.BytesIO(member.content))
    return archive.getvalue()


def _file(name: str, content: bytes, mode: int = 0o644) -> Member:
    header = tarfile.TarInfo(name)
    header.size, header.mode = len(content), mode
    return Member(header, content)


def _folder(name: str, mode: int = 0o755) -> Member:
    header = tarfile.TarInfo(name)
    header.type, header.mode = tarfile.DIRTYPE, mode
    return Member(header)


def _link(name: str, target: str) -> Member:
    header = tarfile.TarInfo(name)
    header.type, header.linkname, header.mode = tarfile.SYMTYPE, target, 0o777
    return Member(header)
