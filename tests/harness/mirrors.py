"""Copies of the lab's folder of releases, and a web server for one."""

import contextlib
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from harness.lab import LAB, ROOT, eventually

CONTROLLER = "172.30.0.1"


def copy_of_releases(lab, folder):
    return shutil.copytree(lab.defaults["slipway_bundle"], folder, copy_function=lambda a, b: Path(b).symlink_to(a))


def add_yurthub(releases, program):
    archive = releases / "github.com/openyurtio/openyurt/releases/download/v1.7.0/yurthub-v1.7.0-linux-amd64.tar.gz"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz", compresslevel=0) as members:
        header = tarfile.TarInfo("linux-amd64/yurthub")
        header.size = len(program)
        members.addfile(header, io.BytesIO(program))
    archive.with_name("sha256sums.txt").write_text(
        f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n"
    )


@contextlib.contextmanager
def serving(lab, folder):
    command = [
        LAB,
        "run",
        sys.executable,
        "-m",
        "http.server",
        "--bind",
        CONTROLLER,
        "--directory",
        str(folder),
        "8800",
    ]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: lab.run("ss", "-Hltn", "sport = 8800").stdout, "the mirror listens")
            yield f"http://{CONTROLLER}:8800"
        finally:
            server.terminate()
