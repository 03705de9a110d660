"""Make text from hosts safe to keep and to print."""

from __future__ import annotations

import functools
import re

try:
    from ansible.module_utils.secrets import mask_secrets
except ImportError:  # Older releases of ansible-core keep no register of secrets.
    mask_secrets = str

MASK = "[masked]"

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor movement.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Window titles and links.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_SECRET = re.compile(
    rf"-----BEGIN {_KEY_LABEL}.*?(?:-----END {_KEY_LABEL}|\Z)"
    r"|LS0tLS1CRUdJTi[A-Za-z0-9+/=]*(?:\n[A-Za-z0-9+/=]+$)*"  # PEM in base64, as in a kubeconfig.
    r"|(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])"  # A bootstrap token.
    r"|(?<![\w-])eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*",  # A service account token.
    re.DOTALL | re.MULTILINE,
)
# Output that was cut to its last lines can begin in the middle of a key.
_KEY_WITHOUT_BEGINNING = re.compile(rf"\A.*-----END {_KEY_LABEL}", re.DOTALL)


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def clean(value: object, limit: int) -> str:
    """Strip control characters, mask secrets, then shorten: in another order a secret could slip through."""
    return _masked(mask_secrets(printable(_flatten(value))), limit)


# Most lines are the same for every host. Ansible's own masking stays outside, since it learns of more secrets.
@functools.lru_cache(maxsize=256)
def _masked(text: str, limit: int) -> str:
    text = _KEY_WITHOUT_BEGINNING.sub(MASK, _SECRET.sub(MASK, text)).rstrip()
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half} characters left out ...] {text[-half:]}"


def _flatten(value: object) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_flatten(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(map(_flatten, value))
    return "" if value is None else str(value)
