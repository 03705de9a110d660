"""Signs a host's certificates, and sends them with the keys that its roles need."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta

from ..module_utils import layout
from ..module_utils.components.pieces import parts
from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.pki import certificates


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        if not (self.step and self._task.no_log):
            raise SlipwayError("This step sends keys, so it needs a plan and `no_log: true`.")
        if self._task.check_mode:
            return {"changed": True}
        arguments = {"trust": [], "discard": [], "copies": [], "leaves": [], "bootstrap_endpoint": "", **arguments}
        public: Json = {
            name: arguments[name] for name in ("identity", "trust", "discard", "set_aside") if name in arguments
        }
        return self.call("credentials", {**public, "contents": json.dumps(self._contents(arguments))})

    def _contents(self, arguments: Json) -> dict[str, str]:
        secrets = self.variables.get("_slipway_authority") or {}
        keys = {**secrets.get("contents", {}), **(self.state.get("secrets", self.host) or {})}
        contents = {path: keys[path] for path in arguments["copies"]}
        for leaf in (certificates.Leaf(**fields) for fields in arguments["leaves"]):
            issuer = keys[layout.certificate(leaf.issuer)], keys[layout.key(leaf.issuer)]
            certificate, key = certificates.issue(
                leaf, *issuer, datetime.now(UTC), timedelta(seconds=arguments["life"])
            )
            self.state.append(f"issued/{self.host}", certificate)
            if leaf.name.startswith("/"):
                contents[leaf.name] = certificate + key
            else:
                contents.update({layout.certificate(leaf.name): certificate, layout.key(leaf.name): key})
        if endpoint := arguments["bootstrap_endpoint"]:
            contents[layout.BOOTSTRAP_KUBECONFIG] = parts.kubeconfig_text(endpoint, {"token": secrets["token"]})
        return contents
