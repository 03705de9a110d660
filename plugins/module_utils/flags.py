"""What is known of each program's flags, and the command lines that follow from it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Known:
    # Sets, which the operator's items join Slipway's in -> the flag that names items to leave out, if any.
    additive: Mapping[str, str] = field(default_factory=dict)
    # Given once for each item, since the program does not split them at commas.
    repeatable: tuple[str, ...] = ()
    # A flag -> one of Slipway's, beside which the program refuses it.
    supersedes: Mapping[str, str] = field(default_factory=dict)
    # Flags, and keys of the configuration file, that name a file which the program loads.
    files: tuple[str, ...] = ()
    # Those that name a folder, or a file that others rewrite and the program reads at each use.
    places: tuple[str, ...] = ()
    # Kubernetes' programs read an underscore in a flag's name as a dash.
    folds_underscores: bool = False


@dataclass(frozen=True)
class Named:
    """A path that the operator's settings make a program read."""

    path: str
    by: str
    # Its content counts towards the unit's digest.
    watched: bool = True
    required: bool = True


SNI = "tls-sni-cert-key"
SERVING_FILES = ("tls-cert-file", "tls-private-key-file", SNI, "client-ca-file")
SERVER_FILES = (*SERVING_FILES, "requestheader-client-ca-file", "allow-metric-labels-manifest")
KUBECONFIGS = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig")
SIGNERS = ("", "kube-apiserver-client-", "kubelet-client-", "kubelet-serving-", "legacy-unknown-")
# These name further files in turn.
REFERRING = ("--admission-control-config-file", "--authorization-config")
LARGEST_REFERRING = 256 * 1024

PROGRAMS = {
    "kube-apiserver": Known(
        additive={
            "enable-admission-plugins": "disable-admission-plugins",
            "requestheader-allowed-names": "",
            "service-account-key-file": "",
        },
        repeatable=("oidc-required-claim", "service-account-issuer", "service-account-key-file", SNI),
        supersedes={
            "admission-control": "enable-admission-plugins",
            "authorization-config": "authorization-mode",
        },
        files=(
            *SERVER_FILES,
            "admission-control-config-file",
            "audit-policy-file",
            "audit-webhook-config-file",
            "authentication-config",
            "authentication-token-webhook-config-file",
            "authorization-config",
            "authorization-policy-file",
            "authorization-webhook-config-file",
            "egress-selector-config-file",
            "encryption-provider-config",
            "etcd-cafile",
            "etcd-certfile",
            "etcd-keyfile",
            "kubelet-certificate-authority",
            "kubelet-client-certificate",
            "kubelet-client-key",
            "oidc-ca-file",
            "peer-ca-file",
            "proxy-client-cert-file",
            "proxy-client-key-file",
            "service-account-key-file",
            "service-account-signing-key-file",
            "token-auth-file",
            "tracing-config-file",
        ),
        folds_underscores=True,
    ),
    "kube-controller-manager": Known(
        additive={"controllers": ""},
        repeatable=(SNI,),
        files=(
            *SERVER_FILES,
            *KUBECONFIGS,
            *(f"cluster-signing-{signer}{part}-file" for signer in SIGNERS for part in ("cert", "key")),
            "cloud-config",
            "leader-migration-config",
            "pv-recycler-pod-template-filepath-hostpath",
            "pv-recycler-pod-template-filepath-nfs",
            "root-ca-file",
            "service-account-private-key-file",
        ),
        folds_underscores=True,
    ),
    "kube-scheduler": Known(repeatable=(SNI,), files=(*SERVER_FILES, *KUBECONFIGS, "config"), folds_underscores=True),
    "kubelet": Known(
        repeatable=("manifest-url-header", "reserved-memory"),
        files=(
            *("client-ca-file", "config", "image-credential-provider-config", "tls-cert-file", "tls-private-key-file"),
            *("authentication.x509.clientCAFile", "tlsCertFile", "tlsPrivateKeyFile"),
        ),
        places=("config-dir", "image-credential-provider-bin-dir", "resolv-conf", "resolvConf"),
        folds_underscores=True,
    ),
    "kube-proxy": Known(files=("config", "clientConnection.kubeconfig"), folds_underscores=True),
    "etcd": Known(
        files=(
            "auth-token",
            *(
                f"{side}{name}-file"
                for side in ("", "peer-")
                for name in ("cert", "key", "client-cert", "client-key", "trusted-ca")
            ),
            "client-crl-file",
            "peer-crl-file",
        )
    ),
    "containerd": Known(files=("config", "c")),
    "coredns": Known(files=("conf",)),
    "keepalived": Known(files=("use-file",)),
    "yurthub": Known(additive={"disabled-resource-filters": ""}, folds_underscores=True),
}
# The flags whose value holds more than a path.
PATHS_WITHIN = {SNI: r"(?:^|,)\s*([^,:]+)", "auth-token": r"(?:^|,)(?:pub|priv)-key=([^,]+)"}


def given(program: str, extra: Mapping[str, Any]) -> dict[str, Any]:
    """The operator's flags, by the names that the program knows them by."""
    underscore = "-" if PROGRAMS.get(program, Known()).folds_underscores else "_"
    return {str(name).lstrip("-").replace("_", underscore): value for name, value in extra.items()}


def words(program: str, defaults: Mapping[str, Any], extra: Mapping[str, Any]) -> list[str]:
    """The operator's flags win, and a null one removes a default."""
    known, theirs = PROGRAMS.get(program, Known()), given(program, extra)
    superseded = {own for name, own in known.supersedes.items() if theirs.get(name) is not None}
    ours = {name: value for name, value in defaults.items() if name not in superseded}
    flags = {**ours, **theirs}
    for name, opposite in known.additive.items():
        if flags.get(name) is not None and ours.get(name) is not None:
            flags[name] = _joined(_items(theirs.get(name)), _items(ours[name]), _items(theirs.get(opposite))) or None
    return [f"--{name}={value}" for name in sorted(flags) for value in _values(known, name, flags[name])]


def _joined(theirs: list[str], ours: list[str], unwanted: list[str]) -> list[str]:
    """The operator's come first, since the controller manager goes by an item's first mention."""
    return list(dict.fromkeys([*theirs, *(item for item in ours if item not in unwanted and f"-{item}" not in theirs)]))


def _items(value: Any) -> list[str]:
    return [] if value is None else [item.strip() for item in spelled(value).split(",") if item.strip()]


def _values(known: Known, name: str, value: Any) -> list[str]:
    """One for each time that the flag is given."""
    if value is None:
        return []
    if name not in known.repeatable or not isinstance(value, (Mapping, list, tuple)):
        return [spelled(value)]
    items = [{key: value[key]} for key in sorted(value)] if isinstance(value, Mapping) else value
    each = [text for item in items if item is not None and (text := spelled(item))]
    is_one_pair = name == SNI and each and "," not in each[0]
    return [",".join(each)] if is_one_pair else each


def spelled(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return ",".join(f"{name}={spelled(value[name])}" for name in sorted(value) if value[name] is not None)
    if isinstance(value, (list, tuple)):
        return ",".join(spelled(item) for item in value if item is not None)
    return str(value)


def named(program: str, extra: Mapping[str, Any]) -> tuple[Named, ...]:
    """Units run in the root folder, so a relative path counts from there."""
    known = PROGRAMS[program]
    return tuple(
        Named(_absolute(path, "/"), f"--{name}", name in known.files)
        for name, value in sorted(given(program, extra).items())
        if name in known.files or name in known.places
        for text in _values(known, name, value)
        for path in _paths_in(name, text)
        if path != os.devnull
    )


def below(program: str, extra: Mapping[str, Any], folder: str) -> dict[str, Any]:
    """The same flags, for a program that finds a copy of each file at that file's path below `folder`."""

    def moved(path: str) -> str:
        return path if path == os.devnull else folder + _absolute(path, "/")

    return {
        name: with_paths(name, spelled(value), moved)
        if name in PROGRAMS[program].files and value is not None
        else value
        for name, value in given(program, extra).items()
    }


def with_paths(name: str, text: str, change: Callable[[str], str]) -> str:
    """A flag's value, with each path in it changed."""

    def changed(found: re.Match[str]) -> str:
        path = found.group(found.re.groups)
        return found.group().removesuffix(path) + change(path)

    paths, colon, domains = text.partition(":") if name == SNI else (text, "", "")
    return re.sub(PATHS_WITHIN.get(name, r"(?s).+"), changed, paths) + colon + domains


def _paths_in(name: str, text: str) -> list[str]:
    # Domain names may follow a key pair.
    return re.findall(PATHS_WITHIN.get(name, r"(?s).+"), text.partition(":")[0] if name == SNI else text)


def named_in_config(program: str, config: Mapping[str, Any], folder: str) -> tuple[Named, ...]:
    known = PROGRAMS[program]
    return tuple(
        Named(_absolute(value, folder), key, key in known.files)
        for key, value in sorted(_texts(config, ""))
        if value not in ("", os.devnull) and (key in known.files or key in known.places)
    )


def _texts(config: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _texts(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield f"{prefix}{key}", value


def named_for_haproxy(arguments: list[str]) -> tuple[Named, ...]:
    return tuple(Named(_absolute(path, "/"), "-f") for flag, path in zip(arguments, arguments[1:]) if flag == "-f")


def referred(source: str, path: str) -> list[str]:
    """The files that an admission or authorization configuration names, once the file `source` is at `path`."""
    if os.path.getsize(source) > LARGEST_REFERRING:
        return []
    with open(source, encoding="utf-8", errors="replace") as file:
        return referred_in(file.read(), path)


def referred_in(content: str, path: str) -> list[str]:
    text = re.sub(r"(?m)(^|\s)#.*", "", content[:LARGEST_REFERRING])
    # Hosts have no YAML library.
    if not re.search(r"kind\W+(Admission|Authorization)Configuration\b", text):
        return []
    found = re.findall(r"""\b(?:path|kubeConfigFile)["']?[ \t]*:[ \t]*["']?([^\s"',{}\\]+)""", text)
    return sorted({_absolute(each, os.path.dirname(path)) for each in found if each != "null"})


def _absolute(path: str, folder: str) -> str:
    return "/" + os.path.normpath(os.path.join(folder, path)).lstrip("/")
