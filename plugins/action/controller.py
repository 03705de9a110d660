"""The work that is done on the controller alone."""

from __future__ import annotations

from ..plugin_utils.actions.base import Action, Json, as_result
from ..plugin_utils.ansible_compat.results import fail_in_lines
from ..plugin_utils.controller import concluding, planning


class ActionModule(Action):
    _requires_connection = False
    _VALID_ARGS = frozenset({"work"})

    def work(self, arguments: Json) -> Json:
        # A run of a cluster need not wait for the others to load.
        if arguments["work"] == "fleet":
            from ..plugin_utils.controller.reconciling import fleet

            return fleet(self)
        if arguments["work"] in ("import_eggo", "import_inventory"):
            from ..plugin_utils.controller.importing import imported

            return imported(self, arguments["work"])
        self.precedes_plan = True
        result = as_result(lambda: planning.plan(self) if arguments["work"] == "plan" else concluding.conclude(self))
        heading, *problems = str(result.get("msg")).split("\n- ")
        if not problems:
            return result
        return fail_in_lines(result["msg"], {**result, "msg": heading, "problems": problems})
