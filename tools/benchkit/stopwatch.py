"""`python stopwatch.py LOG COMMAND...` runs the command and prints what it cost, as JSON.

A process of its own, because a child's peak memory starts at that of its parent, and the benchmark's is large.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    with open(sys.argv[1], "wb") as log:
        started = time.monotonic()
        status = subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        seconds = time.monotonic() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = used.ru_utime + used.ru_stime
    print(json.dumps({"status": status, "seconds": seconds, "cpu": cpu, "peak_mib": used.ru_maxrss / 1024}))
