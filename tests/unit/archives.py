"""Small tar archives for tests."""

import io
import tarfile


def tar(members, compression=""):
    """Name -> its content, or the fields of its header."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            for field, value in ({"size": len(content)} if isinstance(content, bytes) else content).items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()
