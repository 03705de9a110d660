"""The command line of tools/lab."""

import argparse
import os
import sys
from functools import partial

from labkit import entry, layout, ssh, topology
from labkit.layout import Lab
from labkit.shell import LabError, say

LONGEST_DELAY = 1000
HOST_COMMANDS = {
    "stop": "cut a host's power",
    "start": "boot a stopped host",
    "reboot": "shut a host down and boot it",
    "cut": "take a host's link down",
    "heal": "bring a host's link up",
    "replace": "put a bare host at the same address",
}


def _count(kind: topology.Kind, text: str) -> int:
    if not text.isdecimal() or not kind.minimum <= int(text) <= len(kind.numbers):
        raise argparse.ArgumentTypeError(f"{text} is not a number from {kind.minimum} to {len(kind.numbers)}")
    return int(text)


def _milliseconds(text: str) -> int:
    if not text.isdecimal() or int(text) > LONGEST_DELAY:
        raise argparse.ArgumentTypeError(f"{text} is not a number of milliseconds from 0 to {LONGEST_DELAY}")
    return int(text)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/lab", description="Linux hosts with systemd and sshd on this machine.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="make bare hosts and their inventory")
    for kind in topology.KINDS:
        up.add_argument(
            kind.option,
            dest=kind.key,
            type=partial(_count, kind),
            default=kind.default,
            metavar="N",
            help=f"hosts {kind.prefix}1... (default: {kind.default})",
        )
    up.add_argument("--ip-family", choices=topology.IP_VERSIONS, default="ipv4")
    up.add_argument("--release", choices=topology.RELEASES, default=topology.RELEASES[0], help="of Debian")
    up.add_argument("--selinux", action="store_true", help="the virtual machines enforce SELinux, and not AppArmor")
    run = commands.add_parser("run", help="run a command on the lab's network, in the current folder")
    run.add_argument("command_line", nargs=argparse.PARSER, metavar="COMMAND")
    login = commands.add_parser("ssh", help="run a command on a host, as root")
    login.add_argument("host", metavar="HOST")
    login.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND")
    for command, summary in HOST_COMMANDS.items():
        commands.add_parser(command, help=summary).add_argument("host", metavar="HOST")
    delay = commands.add_parser("delay", help="put latency between the controller and the hosts")
    delay.add_argument("round_trip", type=_milliseconds, metavar="MS", help="for a round trip; 0 takes it away")
    commands.add_parser("down", help="remove everything but the download cache")
    options = parser.parse_args(arguments)
    if options.command == "up" and options.selinux and not options.vm:
        up.error("--selinux needs --vms, since containers share this machine's kernel")
    return options


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    lab = layout.of_this_clone()
    try:
        if options.command not in ("up", "down") and not lab.is_up():
            raise LabError("no lab is running; make one with `tools/lab up`")
        if options.command == "run":
            entry.run(lab, options.command_line)
        if options.command == "ssh":
            host = topology.load(lab.topology_file).host(options.host)
            entry.enter(lab, [*ssh.command(lab, "root", host.name), *options.words], dict(os.environ))
        entry.become_root([sys.executable, "-B", str(lab.clone / "tools/lab"), *arguments])
        _administer(lab, options)
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _administer(lab: Lab, options: argparse.Namespace) -> None:
    # Imported late, because `run` and `ssh` must start quickly.
    from labkit import latency, lifecycle, power

    if options.command == "up":
        counts = {kind.key: getattr(options, kind.key) for kind in topology.KINDS}
        lifecycle.up(lab, topology.Topology(counts, options.ip_family, options.release, options.selinux))
    elif options.command == "down":
        lifecycle.down(lab)
    elif options.command == "delay":
        latency.delay(lab, topology.load(lab.topology_file), options.round_trip)
    else:
        hosts = topology.load(lab.topology_file)
        getattr(power, options.command)(lab, hosts, hosts.host(options.host))
