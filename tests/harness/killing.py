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
MOST_RUNS = 80
# What a run may answer when the one before was killed in a reboot, or after its work.
STILL_BOOTING = "If an earlier run was rebooting it, wait until it is back"
ALREADY_DONE = "so there is nothing to recover"


def kill_at(lab, task, seconds, playbook, **variables):
    """So long after the first task that has these words."""
    status, output, point = _run(lab.command(playbook, **variables), lambda step: seconds if task in step else None)
    assert point, f"{playbook} ended with status {status} before the task {task!r}:\n{output[-5000:]}"


def finish_despite_kills(lab, playbook, seed, share, **variables):
    """Kills a moment into `share` of the steps, each when it is first reached. Returns where."""
    passed, kills = set(), []

    def delay_of(step):
        dice, is_new = random.Random(f"{seed} {playbook} {step}"), step not in passed
        passed.add(step)
        # Most steps are short.
        return MOST_DELAY * dice.random() ** 2 if is_new and dice.random() < share else None

    for _attempt in range(MOST_RUNS):
        status, output, point = _run(lab.command(playbook, **variables), delay_of)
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


def _run(command, delay_of):
    """A point that follows a step does not depend much on the machine's speed."""
    lines, point = [], None
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # Only then does a task of several steps say when each begins.
    with subprocess.Popen([*command, "-v"], cwd=ROOT, start_new_session=True, **pipes) as run:
        limit = threading.Timer(900, run.terminate)
        limit.start()
        for step in _steps(run.stdout, lines):
            if (delay := delay_of(step)) is not None:
                point = f"{delay:.1f} s into {step}"
                with suppress(subprocess.TimeoutExpired):
                    run.wait(delay)
                if run.returncode is None:
                    os.killpg(run.pid, signal.SIGKILL)
                else:
                    lines += run.stdout
                break
        limit.cancel()
    return run.returncode, "".join(lines), point


def _steps(output, lines):
    """Each with its play and its count, since stages and turns repeat steps."""
    play, counts, begun = 0, Counter(), set()
    for line in output:
        lines.append(line)
        if line.startswith("PLAY ["):
            play += 1
        elif step := re.match(r"(TASK|STEP) \[(?:\S+ : )?(.*)\]", line):
            title, begun = step[2], set() if step[1] == "TASK" else begun
            if title not in begun and not title.startswith(BETWEEN):
                begun.add(title)
                counts[play, title] += 1
                yield f"{title} (play {play}, time {counts[play, title]})"
