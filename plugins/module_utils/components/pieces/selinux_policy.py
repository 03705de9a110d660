"""The few rules that SELinux's stock policies lack for a component, as a module that comes and goes with it."""

from __future__ import annotations

from collections.abc import Sequence

from ...host.reconcile.probes import Exists
from ...host.reconcile.resources import Component, File, Unit, digest_of
from ...host.system import selinux

FOLDER = "/etc/slipway/selinux"
# The policy store keeps a module across boots, and linking it anew takes long.
LOAD = '[ -e "$1" ] || exec semodule --install "$0"'


def name_of(owner: str) -> str:
    return f"{owner}-selinux"


def unit_of(owner: str) -> str:
    return f"slipway-{name_of(owner)}"


def component(owner: str, rules: Sequence[str]) -> Component:
    """`rules` are in CIL. Each counts only in a policy that has all that it names."""
    module = f"slipway_{owner}".replace("-", "_")
    text = "".join(f"(optional {module}_{number} {rule})\n" for number, rule in enumerate(rules))
    # No rule uses this boolean. It shows that the kernel has these very rules.
    sign = f"{module}_{digest_of(text)[:8]}"
    source, loaded = f"{FOLDER}/{module}.cil", f"{selinux.FOLDER}/booleans/{sign}"
    return Component(
        name=name_of(owner),
        files=(File(source, f"(boolean {sign} true)\n{text}"),),
        unit=Unit(
            unit_of(owner),
            f"SELinux rules for {owner}",
            [["/bin/sh", "-c", LOAD, source, loaded]],
            settings={"Type": "oneshot"},
        ),
        probes=(Exists(loaded, f"the SELinux module {module} is not loaded"),),
        teardown=("semodule", "--remove", module),
    )
