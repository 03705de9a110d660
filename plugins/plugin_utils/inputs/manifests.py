"""Reading manifests into Kubernetes objects, on the controller."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.module_utils.urls import open_url

from ...module_utils.errors import SlipwayError
from ...module_utils.kube.api.objects import ORIGIN, WAIT_ANNOTATION, Json, Ref, annotations_of, check, flatten
from ..artifacts import offline
from ..manifest_text import parse, text_of

MAX_BYTES = 32 * 1024 * 1024
DOWNLOAD_SECONDS = 60
SILENCE_SECONDS = 20
SUFFIXES = (".yml", ".yaml", ".json", ".j2")
OPTIONS = ("src", "definition", "namespace", "wait", "checksum", "template", "vars")
URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")

Locate = Callable[[str], Path]
# A URL, and whether a checksum vouches for its content.
Fetch = Callable[[str, bool], bytes]
Render = Callable[[str, dict[str, Any]], str]


@dataclass(frozen=True)
class Manifest:
    src: str | None = None
    definition: Any = None
    namespace: str | None = None
    wait: bool = True
    checksum: str | None = None
    template: bool | None = None
    variables: dict[str, Any] = field(default_factory=dict)


def parse_entry(given: Any) -> Manifest:
    """Its options are known ones."""
    given = {"src": str(given)} if isinstance(given, str | Path) else given
    if not isinstance(given, Mapping):
        raise SlipwayError("give a path, a URL, or a map with 'src' or 'definition'")
    if "apiVersion" in given or "kind" in given:
        raise SlipwayError("put an inline object under 'definition'")
    options = {key: value for key, value in given.items() if value is not None and value != ""}
    if ("src" in options) == ("definition" in options):
        raise SlipwayError("give either 'src' (a path or URL) or 'definition'")
    if not isinstance(options.get("src", ""), str):
        raise SlipwayError("'src' must be one path or URL")
    if not isinstance(options.get("vars", {}), Mapping):
        raise SlipwayError("'vars' must be a map")
    namespace = str(options["namespace"]) if "namespace" in options else None
    if namespace and not NAMESPACE.fullmatch(namespace):
        raise SlipwayError(f"the namespace '{namespace}' must be lower-case letters, digits and inner hyphens")
    return Manifest(
        src=str(options["src"]).strip() if "src" in options else None,
        definition=options.get("definition"),
        namespace=namespace,
        wait=_flag(options, "wait") is not False,
        checksum=_checksum(options),
        template=_flag(options, "template"),
        variables=dict(options.get("vars", {})),
    )


def _flag(options: Json, name: str) -> bool | None:
    try:
        return bool(boolean(options[name])) if name in options else None
    except TypeError:
        raise SlipwayError(f"'{name}' must be true or false") from None


def _checksum(options: Json) -> str | None:
    if "checksum" not in options:
        return None
    digest = str(options["checksum"]).strip().lower().removeprefix("sha256:")
    if "src" not in options or not re.fullmatch("[0-9a-f]{64}", digest):
        raise SlipwayError("'checksum' must be the SHA-256 of 'src': 64 hexadecimal digits")
    return digest


class Reader:
    def __init__(self, locate: Locate, render: Render, fetch: Fetch) -> None:
        self._fetch = fetch
        self._locate = locate
        self._render = render
        # Each after its entry's position.
        self._problems: list[tuple[int, str]] = []
        self.objects: dict[Ref, tuple[str, Json, Json]] = {}
        self.origin = {"entry": 0, "file": 0}

    def begin(self, position: int) -> None:
        self.origin = {"entry": position, "file": self.origin["file"] + 1}

    def result(self, more_problems: Iterable[str]) -> list[Json]:
        """Each object has the key ORIGIN. One SlipwayError names every bad entry."""
        in_order = (text for _position, text in sorted(self._problems, key=lambda each: each[0]))
        if problems := [*in_order, *more_problems]:
            raise SlipwayError("\n- ".join(["These manifests cannot be used:", *problems]))
        return [{**body, ORIGIN: origin} for _, body, origin in self.objects.values()]

    @contextmanager
    def blaming(self, where: str, position: int = 0) -> Iterator[None]:
        """Without a `position`, it is about the entry that has begun."""
        position = position or self.origin["entry"]
        try:
            yield
        except offline.LeftUnread:
            pass
        except SlipwayError as error:
            self._problems.append((position, f"{where}: {error}"))
        except OSError as error:
            self._problems.append((position, f"{where}: {error.strerror or error}"))
        except RecursionError:
            self._problems.append((position, f"{where}: it is nested too deeply"))

    def read(self, entry: Manifest, where: str) -> None:
        if entry.src is None:
            if isinstance(entry.definition, str):
                self.add_text(entry, where, encoded(entry.definition), bool(entry.template))
            else:
                self._add(entry, where, plain(entry.definition, "definition"))
        elif URL.match(entry.src):
            with self.blaming(shown(entry.src)):
                # A template can run commands on the controller, so a download is one only when the entry says so.
                content = verified(self._fetch(entry.src, bool(entry.checksum)), entry.checksum)
                self.add_text(entry, shown(entry.src), content, bool(entry.template))
        else:
            self._read_path(entry, located(entry.src, self._locate))

    def _read_path(self, entry: Manifest, path: Path) -> None:
        in_folder = path.is_dir()
        if (in_folder and (path / "Chart.yaml").is_file()) or (not in_folder and path.suffix == ".tgz"):
            raise SlipwayError(f"{path} is a chart; list it as {{chart: PATH}}")
        for file in _folder_files(entry, path) if in_folder else [path]:
            self.origin = {**self.origin, "file": self.origin["file"] + 1}
            with self.blaming(str(file)):
                is_template = file.suffix.lower() == ".j2" if entry.template is None else entry.template
                self.add_text(entry, str(file), verified(file_content(file), entry.checksum), is_template, in_folder)

    def add_text(self, entry: Manifest, where: str, content: bytes, is_template: bool, in_folder: bool = False) -> None:
        may_be_empty = False
        if is_template:
            text = text_of(content)
            # A template may choose to give nothing.
            may_be_empty = bool(re.search(r"\{[{%]", text))
            is_secret = bool(re.search(r"\bSecret\b", text))
            content, where = encoded(rendered(self._render, text, entry.variables, is_secret)), f"{where} (as rendered)"
        elif entry.variables and not in_folder:
            raise SlipwayError("'vars' is given, but this is no template; set 'template: true'")
        with self.blaming(where):
            documents = [(line, document) for line, document in parse(content) if document is not None]
            # A truncated file would otherwise prune all that it once listed.
            if not (may_be_empty or [*flatten(document for _line, document in documents)]):
                meant = "delete the file" if in_folder else "remove the entry"
                raise SlipwayError(f"it holds no object; to remove its objects, {meant}")
            for line, document in documents:
                self._add(entry, f"{where}: line {line}", document)

    def _add(self, entry: Manifest, where: str, document: Any) -> None:
        for given in flatten([document]):
            with self.blaming(where):
                check(given)
                metadata = dict(given["metadata"])
                if entry.namespace and not metadata.get("namespace"):
                    metadata["namespace"] = entry.namespace
                if not entry.wait:
                    metadata["annotations"] = {**annotations_of(given), WAIT_ANNOTATION: "false"}
                body = {**given, "metadata": metadata}
                first_place, first, _ = self.objects.setdefault(Ref.of(body), (where, body, self.origin))
                if first != body:
                    raise SlipwayError(f"{Ref.of(body)} is defined differently in {first_place}")


def shown(url: str) -> str:
    """Credentials travel before the host or in the query."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


def located(name: str, locate: Locate) -> Path:
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    return path if path.is_absolute() else locate(name)


def rendered(render: Render, text: str, variables: dict[str, Any], is_secret: bool) -> str:
    try:
        return str(render(text, variables) or "")
    except Exception as error:
        # Filters raise anything, and may quote the value that they failed on.
        cause = str(error).strip().partition("\n")[0]
        if is_secret:
            harmless = re.search(r"'\w+' is undefined|has no attribute '\w+'|No filter named '[\w.]+'", cause)
            cause = harmless.group() if harmless else f"{type(error).__name__} (it may quote a Secret)"
        raise SlipwayError(f"the template fails: {cause}") from None


def encoded(text: str) -> bytes:
    """What is no character is left for the reader to name by its line."""
    return text.encode(errors="surrogatepass")


def plain(given: Any, option: str) -> Any:
    """Inventory values are subclasses of the plain types, and an unquoted date is a date."""

    def convert(value: Any) -> Any:
        if isinstance(value, date):
            return value.isoformat().replace("+00:00", "Z")
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError

    try:
        return json.loads(json.dumps(given, default=convert, allow_nan=False))
    except (TypeError, ValueError):
        raise SlipwayError(f"'{option}' holds a value that JSON cannot express") from None


def _folder_files(entry: Manifest, folder: Path) -> list[Path]:
    if entry.checksum:
        raise SlipwayError(f"{folder} is a folder, which has no checksum")
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path for path in visible if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    if not visible:
        raise SlipwayError(
            f"{folder} is empty, as a submodule is until it is fetched; to remove its objects, remove the entry"
        )
    if not files:
        raise SlipwayError(f"{folder} has no {', '.join(SUFFIXES)} file; folders inside it are not read")
    return files


def file_content(path: Path) -> bytes:
    if not path.is_file():
        raise SlipwayError("it is not a regular file" if path.exists() else "there is no such file or folder")
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def verified(content: bytes, checksum: str | None) -> bytes:
    if len(content) > MAX_BYTES:
        raise SlipwayError(f"it is larger than {MAX_BYTES // 2**20} MiB")
    digest = hashlib.sha256(content).hexdigest()
    if checksum and digest != checksum:
        raise SlipwayError(f"its SHA-256 is {digest}, not {checksum}")
    if content.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        raise SlipwayError("it is a web page; use the address of the raw file")
    return content


def download(url: str, has_checksum: bool) -> bytes:
    content, give_up = bytearray(), time.monotonic() + DOWNLOAD_SECONDS
    if not url.lower().startswith(("http://", "https://")):
        raise SlipwayError("only http and https URLs are supported")
    offline.stop_here()
    try:
        with open_url(url, timeout=SILENCE_SECONDS, validate_certs=True, http_agent="slipway") as response:
            if url.lower().startswith("https:") and not response.url.lower().startswith("https:") and not has_checksum:
                raise SlipwayError("it redirects to an address without TLS; give a 'checksum' to accept that")
            while len(content) <= MAX_BYTES and (chunk := response.read1(2**16)):
                content += chunk
                if time.monotonic() > give_up:
                    raise SlipwayError(f"the download takes more than {DOWNLOAD_SECONDS} seconds")
            if len(content) <= MAX_BYTES and response.length:
                raise SlipwayError("the download was cut short")
    except HTTPError as error:
        raise SlipwayError(f"the server answers HTTP {error.code} {error.reason}") from None
    except OSError as error:
        raise SlipwayError(f"the download fails: {getattr(error, 'reason', error)}") from None
    except (HTTPException, ValueError) as error:
        # These quote the URL, credentials included.
        raise SlipwayError(f"the URL or the server's answer is malformed ({type(error).__name__})") from None
    return bytes(content)
