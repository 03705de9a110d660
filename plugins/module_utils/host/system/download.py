"""Fetching a release on the host itself. The controller has checked it, and gives the digests of its programs."""

from __future__ import annotations

import http.client
import os
import shutil
import tarfile
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping
from typing import IO

from ...deadline import Deadline
from ...errors import SlipwayError

SILENCE_SECONDS = 30


def programs(url: str, members: Mapping[str, str | None], draft: str, deadline: Deadline) -> Iterator[str]:
    """Yields each path of `members` once its content is at `draft`. A member of None is the file itself."""
    wanted = {member: path for path, member in members.items()}
    try:
        with tempfile.TemporaryFile(dir=os.path.dirname(draft)) as release:
            with urllib.request.urlopen(url, timeout=min(SILENCE_SECONDS, deadline.remaining() + 1)) as response:
                while block := response.read1(1 << 20):
                    deadline.check(f"downloading {url}")
                    release.write(block)
            release.seek(0)
            for name, content in _contents(release, is_archive=None not in wanted):
                if name in wanted:
                    with open(draft, "wb") as copy:
                        shutil.copyfileobj(content, copy, 1 << 20)
                    yield wanted.pop(name)
    except (OSError, EOFError, http.client.HTTPException, tarfile.TarError) as error:
        raise SlipwayError(f"This host cannot download {url}: {error}.") from None
    if wanted:
        raise SlipwayError(f"{url}, as this host gets it, lacks {', '.join(wanted.values())}.")


def _contents(release: IO[bytes], is_archive: bool) -> Iterator[tuple[str | None, IO[bytes]]]:
    if not is_archive:
        yield None, release
        return
    with tarfile.open(fileobj=release) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield os.path.basename(member.name), content
