"""Values as people and AWX surveys type them. A parser's ValueError says what was expected."""

from __future__ import annotations

import ipaddress
import math
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import yaml

from ...module_utils.components.pieces import checks

LABEL_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# How a list starts in YAML or JSON. A bracket around an IPv6 address starts none.
LIST_START = r"\s*(- |\[(?![0-9a-fA-F]*:[0-9a-fA-F:.]*\]))"
UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Kind:
    name: str
    parse: Callable[[Any], Any]


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_off(value: Any) -> bool:
    """For a map or a list, `false` and either empty one say the same."""
    return str(value).strip().lower() in ("false", "[]", "{}")


def expect(condition: object, expected: str) -> None:
    if not condition:
        raise ValueError(f"it must be {expected}")


def text(value: Any) -> str:
    expect(isinstance(value, (str, int)) and not isinstance(value, bool), "text")
    stripped = str(value).strip()
    expect(stripped.isprintable(), "one line of text")
    return stripped


def secret(value: Any) -> str:
    """Exactly as given, spaces and all. YAML would have turned 007 into 7, so a number is refused."""
    expect(isinstance(value, str), "text in quotes")
    expect(not re.search(r"[\x00-\x1f]", value), "one line of text")
    return "".join(value)


def command(value: Any) -> list[str]:
    """A program and its arguments. No shell will read them."""
    if isinstance(value, str) and not re.match(LIST_START, value):
        try:
            return [text(word) for word in shlex.split(value)]
        except ValueError:
            raise ValueError("it must be a command on one line, with its quotes closed") from None
    return list_of(text)(value)


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    expect(word in ("true", "yes", "on", "1", "false", "no", "off", "0"), "true or false")
    return word in ("true", "yes", "on", "1")


def whole(least: int, most: int) -> Kind:
    def parse(value: Any) -> int:
        digits = str(value).strip()
        expect(digits.isdecimal() and least <= int(digits) <= most, f"a whole number from {least} to {most}")
        return int(digits)

    return Kind(f"{least} to {most}", parse)


def choice(*options: str) -> Kind:
    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        expect(word in options, "one of " + ", ".join(options))
        return word

    return Kind(" or ".join(f"`{option}`" for option in options), parse)


def version(value: Any) -> str:
    expect(not isinstance(value, float), 'a full version in quotes, such as "1.34.3": YAML reads 1.30 as 1.3')
    number = "(?:0|[1-9][0-9]*)"
    found = re.fullmatch(rf"[vV]?({number}\.{number}\.{number})", str(value).strip())
    expect(found, 'a full version, such as "1.34.3"')
    return found.group(1) if found else ""


def version_key(number: str) -> tuple[int, ...]:
    return tuple(map(int, number.split(".")))


def duration(value: Any) -> float:
    spelled = str(value).strip().lower()
    part = r"([0-9]+(?:\.[0-9]+)?) *(ms|s|m|h|d) *"
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", spelled):
        spelled += "s"
    expect(re.fullmatch(f"({part})+", spelled), "a duration such as 90, 45s or 1m30s")
    seconds = math.fsum(float(amount) * UNIT_SECONDS[unit] for amount, unit in re.findall(part, spelled))
    expect(0 < seconds <= 366 * 86400, "a duration above zero and within a year")
    return seconds


def address(value: Any) -> str:
    expect(checks.is_address(str(value).strip()), "an IP address")
    parsed = ipaddress.ip_address(str(value).strip())
    special = parsed.is_loopback or parsed.is_unspecified or parsed.is_multicast or str(parsed) == "255.255.255.255"
    expect(not special, "an address that others can reach")
    return str(parsed)


def network(value: Any) -> str:
    try:
        parsed = ipaddress.ip_interface(str(value).strip())
    except ValueError:
        raise ValueError("it must be a range such as 10.244.0.0/16") from None
    expect(parsed.ip == parsed.network.network_address, f"the range's first address: {parsed.network}")
    if parsed.version == 4:
        expect(8 <= parsed.network.prefixlen <= 28, "a range from /8 to /28, such as 10.244.0.0/16")
    else:
        expect(32 <= parsed.network.prefixlen <= 120, "a range from /32 to /120, such as fd00:10:244::/56")
    return str(parsed.network)


def networks(value: Any) -> str:
    """One range, or one of each family, joined as Kubernetes takes them."""
    words = list_of(lambda word: word)(value) if isinstance(value, (str, list, tuple)) else [value]
    ranges = [network(word) for word in words]
    expect(0 < len(ranges) == len({":" in each for each in ranges}), "one range, or an IPv4 and an IPv6 one")
    return ",".join(ranges)


def dns_name(value: Any) -> str:
    name = text(value).lower().removesuffix(".")
    expect(checks.is_dns_name(name), "a DNS name: letters, digits, '-' and '.'")
    return name


def host(value: Any) -> str:
    name = text(value)
    if checks.is_address(name):
        return str(ipaddress.ip_address(name))
    expect(not re.fullmatch(r"[0-9.]+", name), "a valid IP address")
    return dns_name(name)


def certificate_name(value: Any) -> str:
    name = text(value)
    return "*." + dns_name(name[2:]) if name.startswith("*.") else host(name)


def endpoint(value: Any) -> tuple[str, int | None]:
    spelled = text(value).removeprefix("https://").removesuffix("/")
    found = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/]+))(?::([0-9]+))?", spelled)
    if not found:
        raise ValueError("it must be host or host:port")
    return host(found.group(1) or found.group(2)), whole(1, 65535).parse(found.group(3)) if found.group(3) else None


def web_url(value: Any) -> str:
    """A URL that paths can be appended to."""
    url = text(value)
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
    except ValueError:  # its message may quote a password
        valid = False
    expect(
        valid and url.isascii() and not re.search(r"[ ?#]", url),
        "an http:// or https:// URL without a query, with special characters percent-encoded",
    )
    return url.rstrip("/")


def without_login(spelled: str) -> str:
    """For messages. It drops all up to the last '@', since a mistyped URL's password may hold any character."""
    return re.sub(r"(?s)^(.*?://)?.*@", r"\1", spelled)


def image(value: Any) -> str:
    expect(re.fullmatch(r"\w[\w.:/@-]*", text(value), re.ASCII), "an image name, such as registry.k8s.io/pause:3.10")
    return text(value)


def list_of(parse: Callable[[Any], Any], separators: str = r"[,\s]+") -> Callable[[Any], list[Any]]:
    def parse_list(value: Any) -> list[Any]:
        items = value
        if isinstance(value, str):
            written_as_list = re.match(LIST_START, value)
            items = _from_yaml(value) if written_as_list else [item.strip() for item in re.split(separators, value)]
        items = [items] if isinstance(items, Mapping) else items
        expect(isinstance(items, (list, tuple)), "a list")
        parsed = []
        for position, item in enumerate(items, 1):
            try:
                parsed += [] if is_unset(item) else [parse(item)]
            except ValueError as error:
                may_hold_secret = isinstance(item, Mapping) or "@" in str(item)
                raise ValueError(f"for {f'item {position}' if may_hold_secret else repr(item)}, {error}") from None
        return parsed

    return parse_list


def _from_yaml(spelled: str) -> Any:
    """None if it is malformed, or has aliases, which can be circular or expand without bound."""
    try:
        has_aliases = any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(spelled))
        return None if has_aliases else yaml.safe_load(spelled)
    except (yaml.YAMLError, ValueError):
        return None


def mapping(value: Any) -> dict[str, Any]:
    """A map, or one written as text, which is all that a survey can give."""
    if isinstance(value, str):
        value = _from_yaml(value)
    expect(isinstance(value, Mapping), "a map of names to values")
    return {str(name): plain(item) for name, item in value.items()}


def entry(value: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    """A map with known keys, less those that are unset."""
    given = {key: item for key, item in mapping(value).items() if not is_unset(item)}
    expect(set(given) <= set(keys), f"a map with only the keys {', '.join(keys)}")
    return given


def field(given: Mapping[str, Any], key: str, parse: Callable[[Any], Any], default: Any = None) -> Any:
    try:
        return parse(given[key]) if key in given else default
    except ValueError as error:
        raise ValueError(f"its {key} is wrong: {error}") from None


def plain(value: Any) -> Any:
    """Only the types that JSON has, without the tags that Ansible puts on values."""
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), "".join(str(value)))


def flags(**reserved: str) -> Kind:
    """`reserved` maps each flag that the rest of the cluster depends on to the way of changing it."""

    def parse(value: Any) -> dict[str, Any]:
        given = {name.strip().lstrip("-"): item for name, item in mapping(value).items()}
        for name in given:
            expect(re.fullmatch(r"\w[\w.-]*", name, re.ASCII), f"a map of flag names to values; {name!r} is no name")
            unquoted = name.endswith("version") and isinstance(given[name], float)
            expect(not unquoted, f"written with the value of {name} in quotes: YAML reads 1.30 as 1.3")
            if (way := reserved.get(name.replace("-", "_"))) is not None:
                raise ValueError(f"Slipway sets --{name} itself" + (f"; use {way}" if way else ""))
        return given

    return Kind("flags", parse)


def _label_key(key: str) -> str:
    prefix, _, name = key.rpartition("/")
    valid = re.fullmatch(LABEL_NAME, name, re.ASCII) and ("/" not in key or checks.is_dns_name(prefix))
    expect(valid, f"made of valid Kubernetes keys, which {key!r} is not")
    return key


def label_value(value: Any) -> str:
    spelled = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    expect(not isinstance(value, float), f"written with {value} in quotes, since YAML drops trailing zeros")
    expect(not spelled or re.fullmatch(LABEL_NAME, spelled, re.ASCII), f"made of valid values; {spelled!r} is not")
    return spelled


def labels(value: Any) -> dict[str, str]:
    return {_label_key(key): label_value(item) for key, item in mapping(value).items()}


def taint(value: Any) -> dict[str, str]:
    if isinstance(value, str):
        rest, _, effect = value.strip().rpartition(":")
        value = {**dict(zip(("key", "value"), rest.split("=", 1), strict=False)), "effect": effect}
    fields = mapping(value)
    valid = fields.get("key") and fields.get("effect") in TAINT_EFFECTS and set(fields) <= {"key", "value", "effect"}
    expect(valid, f"key[=value]:effect, where the effect is one of {', '.join(TAINT_EFFECTS)}")
    return {
        "key": _label_key(str(fields["key"])),
        "value": label_value(fields.get("value")),
        "effect": fields["effect"],
    }
