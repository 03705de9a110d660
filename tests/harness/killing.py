"""Killing a run at seeded points, and each run that goes on from there, until one is let finish."""

import os
import random
import re
import signal
import subprocess
import threading
from collections import Counter
from contextlib import suppress

from harness.lab import ROOT

# Tasks that only lead to the steps.
BETWEEN = ("Survey", "Look for the files", "Begin the plan", "Choose the next tasks")
MOST_DELAY = 2.0
MOST_RUNS = 40
# What a run may answer when the one before was killed in a reboot, or after its work.
STILL_BOOTING = "If an earlier run was rebooting it, wait until it is back"
ALREADY_DONE = "so there is nothing to recover"


def finish_despite_kills(lab, playbook, seed, share, **variables):
    """Kills a moment into `share` of the steps, each when it is first reached. Returns where."""
    passed, kills = set(), []
    for _attempt in range(MOST_RUNS):
        status, output, point = _run(lab.command(playbook, **variables), f"{seed} {playbook}", share, passed)
        if log := os.environ.get("SLIPWAY_TEST_LOG"):
            with open(log, "a") as file:
                file.write(f"\n$ {playbook} {variables}\n{output}\nstatus {status}, kill: {point}\n")
        if status != -signal.SIGKILL:
            said = " ".join(output.split()) * bool(kills)
            if status and STILL_BOOTING in said:
                continue
            assert status == 0 or ALREADY_DONE in said, f"{playbook} failed after the kills {kills}:\n{output[-5000:]}"
            return kills
        print(f"killed {playbook} {point}", flush=True)
        kills.append(point)
    raise AssertionError(f"{playbook} did not end within {MOST_RUNS} runs: {kills}.")


def _run(command, seed, share, passed):
    lines, point = [], None
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as run:
        limit = threading.Timer(900, run.terminate)
        limit.start()
        for step in _steps(run.stdout, lines):
            dice = random.Random(f"{seed} {step}")
            is_chosen = step not in passed and dice.random() < share
            passed.add(step)
            if is_chosen:
                # Most steps are short. A point that follows a step does not depend much on the machine's speed.
                delay = MOST_DELAY * dice.random() ** 2
                point = f"{delay:.1f} s into {step}"
                with suppress(subprocess.TimeoutExpired):
                    run.wait(delay)
                if run.returncode is None:
                    os.killpg(run.pid, signal.SIGKILL)
                break
        limit.cancel()
    return run.returncode, "".join(lines), point


def _steps(output, lines):
    """Each with its play and its count, since stages and turns repeat steps."""
    play, counts = 0, Counter()
    for line in output:
        lines.append(line)
        if line.startswith("PLAY ["):
            play += 1
        elif (task := re.match(r"TASK \[(?:\S+ : )?(.*)\]", line)) and not task[1].startswith(BETWEEN):
            counts[play, task[1]] += 1
            yield f"{task[1]} (play {play}, time {counts[play, task[1]]})"
