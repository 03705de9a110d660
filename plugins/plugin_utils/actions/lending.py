"""The keys that other control-plane hosts have lent, for those that the chosen one lacks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import SlipwayError


def lent_keys(variables: Mapping[str, Any], paths: list[str]) -> dict[str, str]:
    """Only `paths`: the variable may be left from an earlier playbook of the same command."""
    answers = (variables.get("_slipway_lent") or {}).get("results", []) if paths else []
    lent = {path: str(text) for answer in answers for path, text in answer.get("contents", {}).items()}
    if missing := [path for path in paths if path not in lent]:
        raise SlipwayError(f"No host has lent {', '.join(missing)}. Run again.")
    return {path: lent[path] for path in paths}
