"""A transfer that gives way."""

import subprocess
import sys
from pathlib import Path

# In a process of its own, since a watchdog ends the children of the one that it interrupts.
SCRIPT = """
import itertools, time
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded
from ansible_collections.slipway.k8s.plugins.plugin_utils.run.watchdog import watchdog

asked = itertools.count(1)
for seconds, is_over in ((600, lambda: next(asked) == 3), (0.2, lambda: False)):
    try:
        with watchdog(seconds, "sending", is_over):
            time.sleep(600)
    except DeadlineExceeded:
        print("stopped")
print(next(asked))
"""


def test_it_stops_when_the_others_are_done_or_else_at_its_deadline():
    folder = Path(__file__).parents[3] / "collections"
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=folder, capture_output=True, text=True, timeout=60, check=True
    )
    assert done.stdout.split() == ["stopped", "stopped", "4"]
