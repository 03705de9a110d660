"""The forms of an entry, checked without reading any file."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from ....module_utils.errors import SlipwayError
from ...settings import values
from ...settings.registries import Registry
from .. import manifests

SHARED = ("name", "after", "images")
_ACCESS = ("username", "password", "ca_file", "insecure")
_OF_RELEASE = ("namespace", "values", "wait", "timeout", "take_over")
OPTIONS = {
    "manifest": manifests.OPTIONS,
    "kustomization": ("kustomization", "namespace", "wait"),
    "chart": ("chart", "repo", "version", "checksum", *_OF_RELEASE, *_ACCESS),
}
LONGEST_RELEASE_NAME = 53
VERSION = re.compile(r"v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_CHART_NAME = r"\w[\w.-]*(/\w[\w.-]*)*"
_IN_REGISTRY = re.compile(rf"(?P<name>{_CHART_NAME})(:(?P<tag>[\w.+-]+))?(@(?P<digest>sha256:[0-9a-f]{{64}}))?")


@dataclass(frozen=True)
class Remote:
    """A chart in a repository or a registry."""

    repo: str  # without a login
    name: str
    version: str
    digest: str = ""  # of its manifest in a registry
    access: Registry | None = None  # the entry's own

    @property
    def is_oci(self) -> bool:
        return self.repo.startswith("oci://")

    def __str__(self) -> str:
        return f"the chart {self.name} {self.version or self.digest} of {self.repo}"


@dataclass(frozen=True)
class ChartForm:
    source: Remote | str  # or else a path, or an archive's URL
    version: str
    checksum: str
    namespace: str
    values: list[Any] = field(repr=False)  # maps and paths
    wait: bool
    timeout: float | None
    take_over: bool


@dataclass(frozen=True)
class KustomizationForm:
    source: str
    namespace: str | None
    wait: bool


@dataclass(frozen=True)
class Form:
    kind: str
    name: str
    after: tuple[str, ...]
    images: tuple[str, ...]
    content: ChartForm | KustomizationForm | manifests.Manifest


def name_in(given: Any) -> str:
    """As far as it shows in an entry that may be faulty."""
    name = given.get("name") if isinstance(given, Mapping) else None
    return str(name).strip() if isinstance(name, str | int) and str(name).isprintable() else ""


def parse(given: Any) -> Form:
    if not isinstance(given, Mapping) or "apiVersion" in given or "kind" in given:
        if isinstance(given, str) and given.strip().startswith("oci://"):
            raise SlipwayError("give a chart as a map, with 'chart' and 'version'")
        return Form("manifest", "", (), (), manifests.parse_entry(given))
    kinds = [key for key in ("chart", "kustomization", "src", "definition") if key in given]
    if len(kinds) > 1 and kinds[0] in OPTIONS:
        raise SlipwayError(f"it has both '{kinds[0]}' and '{kinds[1]}'; make an entry of each")
    kind = kinds[0] if kinds and kinds[0] in OPTIONS else "manifest"
    _check_options(given, kind if kinds else "")
    options = {key: value for key, value in given.items() if not values.is_unset(value)}
    if kind != "manifest" and kind not in options:
        raise SlipwayError(f"'{kind}' is empty")
    content: ChartForm | KustomizationForm | manifests.Manifest
    name = _option(options, "name", values.text, "")
    if kind == "chart":
        content = _chart(options)
        name = name or (content.source.name.rpartition("/")[2] if isinstance(content.source, Remote) else "")
        check_release_name(name or "to-come")
    elif kind == "kustomization":
        source, wait = _option(options, kind, values.text), _option(options, "wait", values.boolean, True)
        content = KustomizationForm(source, _option(options, "namespace", _namespace), wait)
    else:
        content = manifests.parse_entry({key: value for key, value in given.items() if key not in SHARED})
    if not re.fullmatch(r"[^\s,]*", name):
        raise SlipwayError("'name' must be one word, without a comma")
    after = _option(options, "after", lambda value: values.list_of(values.text)(_listed(value)), [])
    return Form(kind, name, tuple(after), tuple(_option(options, "images", values.list_of(values.image), [])), content)


def check_release_name(name: str) -> None:
    if len(name) > LONGEST_RELEASE_NAME or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        raise SlipwayError(
            f"Helm takes no release named '{name}'; give a 'name' of at most {LONGEST_RELEASE_NAME} lower-case "
            "letters, digits and inner hyphens"
        )


def remote(repo: str, name: str, version: str, options: Mapping[str, Any]) -> Remote:
    """`options` may say how to get in."""
    scheme, _slashes, rest = repo.partition("://")
    try:
        values.expect(scheme in ("http", "https", "oci"), "a URL")
        parts = urlsplit(values.web_url(f"https://{rest}"))
    except ValueError:
        raise SlipwayError(
            "the repository must be an https://, http:// or oci:// URL without a query, with special characters "
            "percent-encoded"
        ) from None
    login = {"username": unquote(parts.username or ""), "password": unquote(parts.password or "")}
    access = _access({**{key: text for key, text in login.items() if text}, **options})
    repo = f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    found = _IN_REGISTRY.fullmatch(name)
    if not found or (scheme != "oci" and not re.fullmatch(r"\w[\w.-]*", name)):
        raise SlipwayError("beside 'repo', 'chart' must be the chart's bare name, such as cert-manager")
    # A tag cannot hold a plus, so Helm writes an underscore.
    tag = (found["tag"] or "").replace("_", "+")
    if tag and version and tag != version:
        raise SlipwayError(f"the chart's tag is {tag}, but 'version' is {version}")
    folder, _slash, last = found["name"].rpartition("/")
    return Remote(f"{repo}/{folder}".rstrip("/"), last, version or tag, found["digest"] or "", access)


def _check_options(given: Mapping[Any, Any], kind: str) -> None:
    """Without a `kind`, the option that tells it is missing or misspelt."""
    known = [*(OPTIONS[kind] if kind else dict.fromkeys(key for own in OPTIONS.values() for key in own)), *SHARED]
    if unknown := [str(key) for key in given if key not in known]:
        near = difflib.get_close_matches(unknown[0], known if kind else [*known, "catalogue"], 1, 0.7)
        listed = known if kind else ("src", "definition", "chart", "kustomization", "catalogue")
        advice = f"did you mean '{near[0]}'?" if near else f"the options are {', '.join(listed)}"
        raise SlipwayError(f"unknown option {', '.join(unknown)}; {advice}")
    if not kind:
        raise SlipwayError("give one of 'src' (a path or URL), 'definition', 'chart', 'kustomization' and 'catalogue'")


def _option(options: Mapping[str, Any], key: str, read: Callable[[Any], Any], default: Any = None) -> Any:
    try:
        return read(options[key]) if key in options else default
    except ValueError as error:
        raise SlipwayError(f"'{key}' is not valid: {error}") from None


def _chart(options: Mapping[str, Any]) -> ChartForm:
    chart, repo = _option(options, "chart", values.text), _option(options, "repo", values.text, "")
    version = _option(options, "version", _version, "")
    if repo and "://" in chart:
        raise SlipwayError("'chart' is a whole address, so leave 'repo' out")
    if chart.startswith("oci://"):
        repo, _slash, chart = chart.rstrip("/").rpartition("/")
    source: Remote | str = remote(repo, chart, version, options) if repo else chart
    if isinstance(source, Remote):
        if not (source.version or source.digest):
            raise SlipwayError("give the chart's 'version', so that no run upgrades it unasked")
        version = _option({"version": source.version} if source.version else {}, "version", _version, "")
    elif idle := [key for key in _ACCESS if key in options]:
        raise SlipwayError(f"'{idle[0]}' is for a chart in a repository or a registry, but there is no 'repo'")
    return ChartForm(
        source=source,
        version=version,
        checksum=_option(options, "checksum", _checksum, ""),
        namespace=_option(options, "namespace", _namespace, "default"),
        values=_option(options, "values", _values, []),
        wait=_option(options, "wait", values.boolean, True),
        timeout=_option(options, "timeout", values.duration),
        take_over=_option(options, "take_over", values.boolean, False),
    )


def _access(options: Mapping[str, Any]) -> Registry | None:
    if not any(key in options for key in _ACCESS):
        return None
    if ("username" in options) != ("password" in options):
        raise SlipwayError("give both 'username' and 'password', or neither")
    return Registry(
        insecure=_option(options, "insecure", values.boolean, False),
        ca_file=_option(options, "ca_file", values.text, ""),
        username=_option(options, "username", values.text, ""),
        password=_option(options, "password", values.secret, ""),
    )


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int) else value


def _version(value: Any) -> str:
    values.expect(not isinstance(value, float), 'a full version in quotes, such as "1.10.0": YAML reads 1.10 as 1.1')
    values.expect(VERSION.fullmatch(values.text(value)), 'one version, such as "1.10.0", and not a range')
    return values.text(value)


def _checksum(value: Any) -> str:
    digest = values.text(value).lower().removeprefix("sha256:")
    values.expect(re.fullmatch("[0-9a-f]{64}", digest), "the SHA-256 of the chart's archive: 64 hexadecimal digits")
    return digest


def _namespace(value: Any) -> str:
    name = values.text(value)
    values.expect(manifests.NAMESPACE.fullmatch(name), "lower-case letters, digits and inner hyphens")
    return name


def _values(value: Any) -> list[Any]:
    listed = list(value) if isinstance(value, list | tuple) else [value]
    # Text that is no path would be shown as one, and may be a secret.
    is_sound = (isinstance(each, Mapping) or (isinstance(each, str) and _is_path(each)) for each in listed)
    values.expect(all(is_sound), "a map, or a list of files and maps; for YAML in a text, use the filter from_yaml")
    return listed


def _is_path(text: str) -> bool:
    return bool(text.strip()) and not re.search(r"\n|:\s|://|^\s*[{\[]", text.strip())
