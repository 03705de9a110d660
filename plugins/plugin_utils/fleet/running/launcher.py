"""`launcher.py LOCK COMMAND...`: become the command, holding the lock and named in it.

The playbook and its workers outlive a pass that is killed. As long as one of them does, this lock keeps the next
pass away from their cluster.
"""

import fcntl
import os
import sys


def main(lock: str, *command: str) -> None:
    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit("An earlier run is still working on this cluster.")
    os.ftruncate(descriptor, 0)
    os.write(descriptor, str(os.getpid()).encode())
    os.set_inheritable(descriptor, True)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
