"""Templates and their values, alike on every release."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible import template
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from jinja2 import pass_context

from .version import BEFORE_2_19


class Templates:
    """Works templates out as 2.19 does, so that an inventory means the same cluster on every controller.

    An expression keeps its type, text is never read as a list or a number, and a result is never a template again.
    """

    def __init__(self, loader: Any, variables: Mapping[str, Any]) -> None:
        self._loader, self._variables = loader, variables
        self._templar = template.Templar(loader=loader, variables=variables)
        if BEFORE_2_19:
            _keep_types(self._templar)

    def value(self, name: str) -> Any:
        """Of a variable, or None if there is none."""
        return self._worked_out(self._variables.get(name))

    def render(self, text: str, more: Mapping[str, Any]) -> str:
        """`text` is the operator's own template. `more` are further variables, which are worked out already."""
        return str(self.result(text, more, escape_backslashes=False) or "")

    def result(self, text: str, more: Mapping[str, Any], **options: bool) -> Any:
        """Like `render`, but as a variable that holds `text` would be worked out."""
        if BEFORE_2_19:
            from ansible.utils.unsafe_proxy import wrap_var

            more = wrap_var(dict(more))
        else:
            text = template.trust_as_template(text)
        return Templates(self._loader, {**self._variables, **more})._worked_out(text, **options)

    def _worked_out(self, value: Any, **options: bool) -> Any:
        if not BEFORE_2_19:
            return self._templar.template(value, **options)
        try:
            result, omitted = self._templar.template(value, **options), self._variables.get("omit")
        except AnsibleError as error:
            raise _only_cause(error) from None
        if isinstance(result, str) and result == omitted:
            raise AnsibleError("A template was resolved to an Omit scalar.")
        return plain(result, omitted)


def _only_cause(error: Any) -> Any:
    """Without the variables on the way to it, which Ansible quotes whole, with their vaulted values decrypted."""
    cause = str(error.message).rpartition("original message: ")[2].partition(". String: ")[0]
    if isinstance(error, AnsibleUndefinedVariable):
        return AnsibleUndefinedVariable(cause.rpartition(": ")[2])
    return AnsibleError(cause)


def _keep_types(templar: Any) -> None:
    """Both of the old modes guess a type from text. In place, since a copy's lookups would use the original."""

    class Typed(template.AnsibleNativeEnvironment):  # type: ignore[misc]
        concat = staticmethod(_joined)

    environment = vars(templar).get("_environment") or templar.environment
    finalize = Typed().finalize
    environment.__class__, templar.jinja2_native = Typed, True
    # Jinja makes text of a constant, unless this function needs the context.
    environment.finalize = pass_context(lambda _context, value: finalize(value))


def _joined(output: Iterable[Any]) -> Any:
    from ansible.template.native_helpers import ansible_concat

    parts = list(output)
    if len(parts) > 1:
        return ansible_concat(part for part in parts if part is not None)
    return _decrypted(parts[0]) if parts else None


def may_be_template(text: str) -> bool:
    """False for what is marked `!unsafe`."""
    return not hasattr(text, "__UNSAFE__") if BEFORE_2_19 else bool(template.is_trusted_as_template(text))


def _decrypted(value: Any) -> Any:
    return value.data if getattr(value, "__ENCRYPTED__", False) is True else value


def plain(value: Any, omitted: str | None = None) -> Any:
    """Before 2.19 a vaulted value is no `str`, and unsafe text is one that `Path` and YAML refuse."""
    if not BEFORE_2_19:
        return value
    if isinstance(value := _decrypted(value), str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item, omitted) for key, item in value.items() if not omitted or item != omitted}
    if isinstance(value, list | tuple):
        return [plain(item, omitted) for item in value if not omitted or item != omitted]
    return value
