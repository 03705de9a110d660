"""How one running program is set up: its flags with the host's paths, the files that they name, its environment."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import stat
from typing import Any

from ... import flags
from ..inspection import drop_ins
from ..system import files, process
from .running import Running, flags_in

Json = dict[str, Any]

# Flags that name where a program writes or looks, and may name a place that only its container has.
PLACES = ("audit-log-path", "cert-dir", "data-dir", "flex-volume-plugin-dir", "log-outputs", "wal-dir")
SECRET_FLAGS = ("discovery-password", "discovery-token", "manifest-url-header", "storage-driver-password")
LOGIN = r"://[^/\s]*@"
# The keys by which the programs' configuration files and kubeconfigs name further files and sockets.
NAMING = (
    "path|kubeConfigFile|kubeconfig|certificate-authority|client-certificate|client-key|tokenFile|command|"
    "udsName|caBundle|clientCert|clientKey|caFile|certFile|keyFile|ca-file"
)
VALUE = r"""["']?[ \t]*[:=][ \t]*["']?([^\s"',{}\\]+)"""
# What a unit's environment may hold that changes these programs. The rest is systemd's, or makes the command line.
HEEDED = (
    r"(?i:(https?|no)_proxy)|GO(MAXPROCS|GC|MEMLIMIT|DEBUG)|SSL_CERT_(FILE|DIR)|KUBE_FEATURE_\w+|DISABLE_HTTP2|"
    r"(AWS|AZURE|GOOGLE|HTTP2|OTEL)_\w+"
)
DIRECTIVE = r"(?m)^([A-Z]\w+)[ \t]*=[ \t]*(.*?)[ \t]*$"
# What the packages' and Kubespray's units say, and Slipway's too in their own way.
USUAL_DIRECTIVES = (
    r"(Description|Documentation|ExecStart|Environment(File)?|Restart\w*|StartLimit\w+|Type|NotifyAccess|LimitNOFILE|"
    r"(CPU|Memory)Accounting|WantedBy)=.*|User=root|(After|Wants)=((network(-online)?\.target|containerd\.service) ?)*"
)


def described(program: str, running: Running, manifest: str = "") -> Json:
    """`manifest` is the text of a static pod's."""
    given = flags_in(running.words[1:])
    if program == "etcd":
        given = {**_from_environment(running), **given}
    withheld = [name for name, own in given.items() if name in SECRET_FLAGS or re.search(LOGIN, " ".join(own))]
    paths = Paths(program, running)
    return {
        "command": os.path.basename(running.words[0]),
        "version": running.version(),
        "flags": {name: [paths.of_flag(name, each) for each in given[name]] for name in given if name not in withheld},
        "withheld": withheld,
        "files": paths.files,
        "places": paths.places,
        "only_inside": paths.only_inside,
        "misplaced": paths.misplaced,
        "other_mounts": paths.unexplained(),
        "environment": _environment(program, running, manifest),
        "directives": _directives(program) if running.mounts is None else [],
        "beside": [
            *running.beside,
            *(["an init container"] if re.search(r"(?m)^[^#\n]*initContainers", manifest) else []),
        ],
        "has_aliases": bool(re.search(r"(?m)^[^#\n]*hostAliases", manifest)),
    }


class Paths:
    """Collects what the flags name while it translates them."""

    def __init__(self, program: str, running: Running) -> None:
        self._known, self._running = flags.PROGRAMS[program], running
        self._asked: list[str] = []
        # The host's path -> what `file` says of it, the `flags` that lead to it, and the files that it `names`.
        self.files: dict[str, Json] = {}
        # The folders that flags name, and that are there.
        self.places: list[str] = []
        # Flag -> the path that the host lacks.
        self.only_inside: dict[str, str] = {}
        # Each has the `flag`, the `file`, what that `names`, and the `source` of that, if the host has it elsewhere.
        self.misplaced: list[dict[str, str]] = []

    def unexplained(self) -> dict[str, str]:
        """What the container has at another path than the host, though no flag leads there."""
        mounts = self._running.mounts or {}
        return {
            inside: outside
            for inside, outside in sorted(mounts.items())
            if self._running.lasting(inside) and os.path.realpath(inside) != os.path.realpath(outside)
            if not any(f"{path}/".startswith(f"{inside}/") for path in self._asked)
        }

    def of_flag(self, name: str, value: str) -> str:
        self._asked.append(value)
        if name in self._known.places and os.path.isdir(value):
            self.places.append(os.path.normpath(value))
        if name not in self._known.files:
            is_path = value.startswith("/") and (name in PLACES or re.search("file|path|dir|config|endpoint", name))
            return (self._running.lasting(value) if is_path and self._running.mounts else "") or value
        return flags.with_paths(name, value, lambda path: self._add(name, path))

    def _add(self, flag: str, path: str) -> str:
        found = self._running.lasting(path)
        self._asked.append(path)
        if path == os.devnull:
            return path
        if not found:
            self.only_inside[flag] = path
            return path
        self._note(flag, path, found)
        return found

    def _note(self, flag: str, inside: str, outside: str) -> None:
        if not (about := self.files.get(outside) or file(outside)) or flag in about.get("flags", ()):
            return
        self.files[outside] = about
        about.update(flags=[*about.get("flags", ()), flag], names=[])
        for named in _named_in(outside) if about["size"] <= flags.LARGEST_REFERRING else ():
            there, here = (os.path.normpath(os.path.join(os.path.dirname(each), named)) for each in (inside, outside))
            source = self._running.source(there)
            self._asked.append(there)
            if source and os.path.realpath(source) == os.path.realpath(here):
                about["names"] += [named] if os.path.isfile(here) else []
                self._note(flag, there, here)
            elif named.startswith("/") or (source and os.path.exists(source)):
                lasting = self._running.lasting(there)
                self.misplaced.append({"flag": flag, "file": outside, "names": here, "source": lasting})


def _named_in(path: str) -> list[str]:
    """Hosts have no YAML library."""
    text = re.sub(r"(?m)(^|\s)#.*", "", files.read_text(path))
    # In these, a `path` is no file that the program reads.
    if re.search(r"kind\W+(AuthenticationConfiguration|Policy|Pod)\b", text):
        return []
    found = re.findall(rf"(?<![\w-])(?:{NAMING}){VALUE}", text)
    found += re.findall(r"""endpoint["']?[ \t]*:[ \t]*["']?unix://(/(?!@)[^\s"',]+)""", text)
    return sorted({each for each in found if each != "null" and len(each) < 256})


def file(path: str) -> Json | None:
    """Nothing for a socket, a folder, or what is not there."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return {
                "digest": files.file_digest(path),
                "size": status.st_size,
                "mode": status.st_mode & 0o777,
                "owner": f"{status.st_uid}:{status.st_gid}",
            }
    return None


def _from_environment(running: Running) -> dict[str, list[str]]:
    """etcd passes over a variable that it does not know, but would not start with such a flag."""
    found = {
        name.removeprefix("ETCD_").lower().replace("_", "-"): value
        for name, value in running.environment.items()
        if name.startswith("ETCD_") and value and name != "ETCD_VERSION"
    }
    words = {name: f"--{name}={value}" for name, value in found.items() if name not in SECRET_FLAGS}
    words = {name: word for name, word in words.items() if not re.search(LOGIN, word)}
    if words and running.answer("--version") and not running.answer("--version", *words.values()):
        found = {name: found[name] for name in found if name not in words or running.answer("--version", words[name])}
    return {name: [value] for name, value in found.items()}


def _environment(program: str, running: Running, manifest: str) -> list[str]:
    """The names of the variables that a unit of Slipway's would lack. Their values may be secret."""
    if running.is_static:
        declared = set(re.findall(r"""\bname["']?[ \t]*:[ \t]*["']?(\w+)""", manifest))
        # Some only fill in a flag.
        names = {name for name in running.environment if name in declared and f"$({name})" not in manifest}
        names = {name for name in names if not name.startswith("ETCD")}
    else:
        names = {name for name, value in running.environment.items() if value and re.fullmatch(HEEDED, name)}
        # Every official image sets the first, and the kubelet tells each pod of Services.
        if running.mounts is not None:
            names = {name for name in names if name != "SSL_CERT_FILE" and not re.search("_(PORT|SERVICE_HOST)", name)}
    if not any(re.fullmatch("(?i)https?_proxy", name) for name in names):
        names = {name for name in names if name.lower() != "no_proxy"}
    return sorted(names - _staying(program)) if names else []


def _directives(program: str) -> list[str]:
    """Those of the unit's own file that Slipway's would lack, and that no drop-in has."""
    paths = (f"{folder}/{program}.service" for folder in drop_ins.UNIT_PATH)
    text = files.read_text(next(filter(os.path.exists, paths), os.devnull))
    found = set(re.findall(DIRECTIVE, text)) - {
        pair for each in _drop_ins(program) for pair in re.findall(DIRECTIVE, each)
    }
    return sorted({name for name, value in found if not re.fullmatch(USUAL_DIRECTIVES, f"{name}={value}")})


def _drop_ins(program: str) -> list[str]:
    """The operator's. One that starts the program is the other installer's, and will be hidden."""
    texts = map(files.read_text, glob.glob(f"/etc/systemd/system/{program}.service.d/*.conf"))
    return [text for text in texts if not re.search(r"(?m)^\s*ExecStart\s*=", text)]


def _staying(program: str) -> set[str]:
    """What systemd gives to all units, or a drop-in of the operator's to this one."""
    lines = [line for text in _drop_ins(program) for line in re.findall(r"(?m)^Environment=(.*)", text)]
    with contextlib.suppress(OSError):
        lines += process.run_for(10, ["systemctl", "show-environment"]).output.splitlines()
    return {name for line in lines for name in re.findall(r"""(?:^|[\s"'])(\w+)=""", line)}
