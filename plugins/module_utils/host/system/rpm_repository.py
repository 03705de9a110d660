"""An index that makes a folder of RPMs a repository. Hosts lack createrepo_c, and dnf needs only this much."""

from __future__ import annotations

import glob
import os
import re
from html import escape
from pathlib import Path

from ...deadline import Deadline
from . import files, process

RELATIONS = {"provides": "PROVIDE", "requires": "REQUIRE", "conflicts": "CONFLICT", "obsoletes": "OBSOLETE"}
COMPARISONS = {2: "LT", 4: "GT", 8: "EQ", 10: "LE", 12: "GE"}
# rpm's flags for what must be in place before a package's scripts run.
BEFOREHAND = 64 | 512 | 1024
SCHEMAS = "http://linux.duke.edu/metadata"
QUERY = "".join(
    [
        "package\t%{NAME}\t%{ARCH}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}\n",
        *(f"[{kind}\t%{{{tag}NAME}}\t%{{{tag}FLAGS}}\t%{{{tag}VERSION}}\n]" for kind, tag in RELATIONS.items()),
        "[file\t%{FILENAMES}\n]",
    ]
)


def index(folder: str, deadline: Deadline) -> None:
    entries = [_entry(path, deadline) for path in sorted(glob.glob(f"{folder}/*.rpm"))]
    primary = Path(folder, "repodata/primary.xml")
    primary.parent.mkdir()
    start = f'<metadata xmlns="{SCHEMAS}/common" xmlns:rpm="{SCHEMAS}/rpm" packages="{len(entries)}">'
    primary.write_text("\n".join([start, *entries, "</metadata>"]), encoding="utf-8")
    primary.with_name("repomd.xml").write_text(
        f'<repomd xmlns="{SCHEMAS}/repo"><data type="primary"><location href="repodata/primary.xml"/>'
        f'<checksum type="sha256">{files.file_digest(str(primary))}</checksum></data></repomd>'
    )


def _entry(path: str, deadline: Deadline) -> str:
    listing = process.run(["rpm", "--query", "--nosignature", "--queryformat", QUERY, "--package", path], deadline)
    rows: dict[str, list[list[str]]] = {}
    for kind, *fields in (line.split("\t") for line in listing.splitlines()):
        rows.setdefault(kind, []).append(fields)
    ((name, architecture, version),) = rows["package"]
    return "".join(
        [
            f'<package type="rpm"><name>{escape(name)}</name><arch>{architecture}</arch><version {_version(version)}/>',
            f'<checksum type="sha256" pkgid="YES">{files.file_digest(path)}</checksum>',
            f'<size package="{os.path.getsize(path)}"/><location href={_quoted(os.path.basename(path))}/><format>',
            *(
                f"<rpm:{kind}>{''.join(_relation(*row) for row in rows.get(kind, []))}</rpm:{kind}>"
                for kind in RELATIONS
            ),
            *(f"<file>{escape(row[0])}</file>" for row in rows.get("file", [])),
            "</format></package>",
        ]
    )


def _relation(name: str, flags: str, version: str) -> str:
    if name.startswith("rpmlib("):
        return ""
    comparison = f' flags="{COMPARISONS[int(flags) & 14]}" {_version(version)}' if version else ""
    early = ' pre="1"' if int(flags) & BEFOREHAND else ""
    return f"<rpm:entry name={_quoted(name)}{comparison}{early}/>"


def _version(text: str) -> str:
    ((epoch, version, release),) = re.findall(r"^(?:(\d+):)?(.+?)(?:-([^-]*))?$", text)
    return f'epoch="{epoch or 0}" ver={_quoted(version)}' + (f" rel={_quoted(release)}" if release else "")


def _quoted(text: str) -> str:
    return f'"{escape(text)}"'
