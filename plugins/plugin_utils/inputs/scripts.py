"""Reading the scripts of `slipway_hooks` on the controller."""

from __future__ import annotations

from pathlib import Path

from ...module_utils.errors import SlipwayError

MAX_BYTES = 1024 * 1024


def read_scripts(path: Path) -> dict[str, bytes]:
    """Path -> content. Of a folder, the files that end in .sh or .bash or start with #!, in order of name."""
    if not path.is_dir():
        return {str(path): _checked(path, _start_of(path))}
    files = sorted(each for each in path.iterdir() if not each.name.startswith(".") and not each.is_dir())
    contents = {file: _start_of(file) for file in files if not file.name.endswith("~")}
    scripts = [file for file, text in contents.items() if file.suffix in (".sh", ".bash") or text.startswith(b"#!")]
    if not scripts:
        raise SlipwayError(f"{path} holds no script: no file in it ends in .sh or .bash, or starts with #!.")
    return {str(file): _checked(file, contents[file]) for file in scripts}


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        raise SlipwayError(f"{path} is not a regular file." if path.exists() else f"{path} does not exist.")
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _checked(path: Path, content: bytes) -> bytes:
    if len(content) > MAX_BYTES:
        raise SlipwayError(f"{path} is larger than 1 MiB.")
    if not content.strip():
        raise SlipwayError(f"{path} is empty.")
    if content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise SlipwayError(f"{path} starts with a byte-order mark. Save it as UTF-8 without one.")
    # What follows a NUL is a program or an archive, whose bytes are not lines.
    if b"\r\n" in content.partition(b"\0")[0]:
        raise SlipwayError(f"{path} has Windows line ends, which a shell takes for text. Save it with LF line ends.")
    return content
