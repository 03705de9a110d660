"""Lists the task of each worker that Ansible forks, in the file that SLIPWAY_BENCH_FORKS names."""

import os
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible_collections.slipway.k8s.plugins.plugin_utils.ansible_compat.plays import id_of


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NEEDS_ENABLED = False

    def v2_runner_on_start(self, _host: Any, task: Any) -> None:
        with open(os.environ["SLIPWAY_BENCH_FORKS"], "a") as forks:
            print(id_of(task), file=forks)
