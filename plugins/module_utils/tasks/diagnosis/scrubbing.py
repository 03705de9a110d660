"""Taking secrets out of text: those that show by their form, and those whose values are known.

Whoever can start a pod can write to a log, so the time is linear in the text. Each pattern starts with fixed words or
at the start of a run, and does not fail after it has read far.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ...host.records.salvage import PROGRAMS
from ...kube.charts.secrecy import HIDDEN, SHORTEST, forms_of

LEFT_OUT = "(the rest is left out)"
# A longer value is looked for in pieces. That bounds the work at each place, and finds one that was cut short.
PIECE = 32
COMMON_NAMES = (*PROGRAMS, "kubernetes", "kube-system")

_CONTROL = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY")
_KEY_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-*")
# What follows one of these on its line is an object's content, an environment, or a pod's own command or output.
_CONTENT = re.compile(
    r"(?:Request|Response) Body|\bcurl -v|\b(?:body|patch)=|last-applied-configuration|Exec probe response"
    r'|"(?:body|data|stringData|binaryData|env|args|command|terminated|raftReq|request|request content)\\{0,8}":'
    r'|\bvalue:\\{0,8}"|\b(?:Env|Envs|Data|StringData|Args|Command|Auth):[\[&m]'
    r"|&(?:\w{1,20}\.)?(?:Container|Pod|Secret|Spec)\w{0,30}(?<!Metadata)\{"
    r"|\bCOMMAND=|[?&]command=|with command \[|[Ll]ifecycle hook|\b(?:cmd|execCommand|[cC]ommand)=[\[\"]"
    r"|\b(?:output=\"?|[Pp]robe (?:failed|errored|warning)(?: and resulted in \w{1,20} state)?: )"
    r"(?!\"?(?:Get \\?\"http|dial tcp|HTTP probe failed with statuscode|timeout: "
    r"|command timed out))"
)
_HEX_DUMP = re.compile(r"\b[0-9a-f]{8}  (?:[0-9a-f]{2} ){1,8}")
_GO_FRAME = re.compile(r"\t[\w./@+!-]+\.(?:go|s):\d+(?: \+0x[0-9a-f]+)?$")
_QUOTED = r"""\\*"(?:[^"\\]|\\.?)*"?|'[^']*'?"""
_IS = r"""\\{0,8}["']?(?:[ \t]{0,40}[=:][ \t]{0,40}(?![ \t]))(?!"?(?:true|false)\b)"""
_NAMED = re.compile(
    # Unquoted, these may hold spaces.
    rf"((?:password|(?<!/)passwd|passphrase|(?<!require )authorization|cookie){_IS})({_QUOTED}|.+)"
    rf"|((?:secret|token|credentials?|signature|\bsig|\bauth|_pass|_pwd|key-data|"
    rf"(?:api|access|account|private|secret|license|encryption)[-_]?key){_IS}"
    rf"|-(?:password|passphrase|token|secret) (?!-)|\bBearer (?!token\b))({_QUOTED}|\S+)",
    re.IGNORECASE,
)
_URL = re.compile(r"://\S+")
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9_-])eyJ[A-Za-z0-9_-]{8}[A-Za-z0-9_.-]*|(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])"
)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}={0,2}")


class Known:
    """Hides values wherever they stand, also encoded, quoted or line by line."""

    def __init__(self, values: Iterable[str], names: Iterable[str] = ()) -> None:
        """`names` stay though a secret holds them: the archive shows them anyway, and cannot be read without them."""
        plain = {*COMMON_NAMES, *names}
        forms = (form for value in set(values) - plain for form in forms_of([value]) - plain)
        self._pieces = {piece for form in forms for piece in _pieces(form)}
        self._lengths: dict[str, set[int]] = {}
        for piece in self._pieces:
            self._lengths.setdefault(piece[:SHORTEST], set()).add(len(piece))

    def hide(self, text: str) -> str:
        parts: list[str] = []
        lengths, end = self._lengths, 0
        for at in [at for at in range(len(text) if lengths else 0) if text[at : at + SHORTEST] in lengths]:
            found = [size for size in lengths[text[at : at + SHORTEST]] if text[at : at + size] in self._pieces]
            if found:
                parts += [text[end:at], HIDDEN] if at > end or not parts else []
                end = max(end, at + max(found))
        return "".join([*parts, text[end:]])


def scrub(text: str, known: Known) -> str:
    return "\n".join(scrub_lines(known.hide(text).split("\n"), known))


def scrub_lines(lines: Iterable[str], known: Known) -> Iterator[str]:
    """One for each, so that a log can keep its times. A line that is empty afterwards had nothing to show."""
    in_key = in_error = False
    for raw in lines:
        # Values go first, since a pattern may take only a part of one.
        line = known.hide(_CONTROL.sub("", raw))
        if start := _KEY_START.search(line):
            in_key = not _KEY_END.search(line, line.rfind("-----BEGIN "))
            yield _scrub_line(line[: start.start()]) + HIDDEN
        elif _KEY_END.search(line) or (in_key and _is_of_key(line)):
            in_key = in_key and not _KEY_END.search(line)
            yield ""
        elif _HEX_DUMP.search(line):
            yield ""
        elif line.startswith("\t") and not (in_error or _GO_FRAME.match(line)):
            # Kubernetes logs a value of several lines so, and the line that says what it is may be out of sight.
            yield ""
        else:
            shown = _scrub_line(line)
            in_key = False
            in_error = (in_error and not shown.endswith(LEFT_OUT)) if line[:1] == "\t" else shown.endswith(" err=<")
            yield shown


def with_remains(values: Iterable[str]) -> Iterator[str]:
    """For text from a host that did not know these values, and whose patterns may have taken only a part of one."""
    for value in values:
        yield value
        for line in filter(None, map(str.strip, value.splitlines())):
            remains = {_scrub_line(line), _scrub_line(f"token={line}").removeprefix("token=")}
            yield from (each for each in remains if each != line and each.replace(HIDDEN, "").strip())


def named_values(text: str) -> Iterator[str]:
    """Those that are secret by the name before them, or as the password in a URL."""
    for line in text.splitlines():
        yield from ((found[2] or found[4]).strip("\\\"' ,") for found in _NAMED.finditer(line))
        yield from (_login(url[3:]).partition(":")[2] for url in _URL.findall(line))


def _pieces(form: str) -> Iterator[str]:
    if len(form) >= SHORTEST:
        yield from (form[at : at + PIECE] for at in range(0, len(form) - PIECE, PIECE))
        yield form[-PIECE:]


def _is_of_key(line: str) -> bool:
    return " " not in line.strip() or line.lstrip().startswith(("Proc-Type:", "DEK-Info:"))


def _scrub_line(line: str) -> str:
    if content := _CONTENT.search(line):
        line = f"{line[: content.end()]} {LEFT_OUT}"
    line = _URL.sub(_without_login, line)
    line = _NAMED.sub(lambda found: (found[1] or found[3]) + HIDDEN, line)
    line = _BASE64.sub(_unless_words, _TOKEN.sub(HIDDEN, line))
    return f"{line} {LEFT_OUT}" if content and not line.endswith(LEFT_OUT) else line


def _login(url: str) -> str:
    """Up to the last '@', since a password that was not escaped may hold any character."""
    return url.partition("@sha256:")[0].rpartition("@")[0]


def _without_login(url: re.Match[str]) -> str:
    login = _login(url[0][3:])
    return f"://{HIDDEN}{url[0][3 + len(login) :]}" if login else url[0]


def _unless_words(run: re.Match[str]) -> str:
    """Two in five of base64's letters are capitals. Digests, paths and names have few."""
    text = run[0]
    share = sum(map(str.isupper, text)) / len(text)
    return HIDDEN if share >= (1 / 6 if len(text) >= 40 else 1 if text.isalpha() else 1 / 4) else text
