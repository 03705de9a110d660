"""The run's last task, which fails the hosts that the run has failed."""

from __future__ import annotations

from ..actions.base import Action, Json
from ..fleet.running import arrival
from ..pki.sealed import Sealed
from ..run import conclusion
from ..run.partial_runs import UNCONCLUDED


def conclude(run: Action) -> Json:
    run.state.forget(UNCONCLUDED)
    Sealed(run.state).forget()
    verdict, advice = conclusion.verdict(run.state), run.state.get("conclusion")["advice"]
    if verdict["message"]:
        arrival.concluded(run.state)
        teller = verdict["hosts"][0]
        message = verdict["message"] if run.host == teller else f"The run is incomplete; {teller} tells why."
        return {"failed": True, "msg": message, "failed_hosts": verdict["failed_hosts"]}
    for line in advice:
        run.say(line)
    return {"changed": False, "advice": advice}
