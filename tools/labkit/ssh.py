"""The lab's SSH client: its key, its configuration and its shared connections."""

from pathlib import Path
from typing import Literal

from labkit.layout import Lab
from labkit.shell import attempt, call
from labkit.topology import Topology


def private_key(lab: Lab) -> Path:
    return lab.ssh / "id_ed25519"


def options(lab: Lab) -> list[str]:
    # Not in the file, because Ansible can reset a shared connection only if it sees these.
    sharing = ["ControlMaster=auto", "ControlPersist=120", f"ControlPath={lab.ssh_sockets}/%r@%k"]
    return ["-F", str(lab.ssh / "config"), *(word for option in sharing for word in ("-o", option))]


def command(lab: Lab, user: str, host: str) -> list[str]:
    return ["ssh", *options(lab), "-l", user, "--", host]


def generate_key(file: Path) -> str:
    """Return the public half."""
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", file)
    return file.with_suffix(".pub").read_text()


def configure(lab: Lab, topology: Topology) -> None:
    lab.ssh.mkdir()
    lab.ssh_sockets.mkdir(mode=0o700)
    generate_key(private_key(lab))
    sections = []
    for host in topology.hosts:
        addresses = topology.addresses(host.number)
        _known_hosts(lab, host.name).touch()
        sections.append(f"""\
Host {host.name}
    HostName {addresses[0]}
Host {host.name} {" ".join(addresses)}
    HostKeyAlias {host.name}
    UserKnownHostsFile "{_known_hosts(lab, host.name)}"
""")
    sections.append(f"""\
Host *
    IdentityFile "{private_key(lab)}"
    IdentitiesOnly yes
    IdentityAgent none
    BatchMode yes
    UpdateHostKeys no
    # The default key exchange is much slower.
    KexAlgorithms curve25519-sha256
    ConnectTimeout 10
    ServerAliveInterval 5
    ServerAliveCountMax 6
    LogLevel ERROR
""")
    (lab.ssh / "config").write_text("\n".join(sections))


def trust(lab: Lab, host: str, public_key: str) -> None:
    _known_hosts(lab, host).write_text(f"{host} {public_key}")


def answers(lab: Lab, user: str, host: str) -> bool:
    alone = ["ssh", "-F", str(lab.ssh / "config"), "-o", "ConnectTimeout=3", "-l", user, host]
    return attempt("nsenter", f"--net={lab.namespace}", *alone, "true", timeout=15).returncode == 0


def close_connections(lab: Lab, host: str, request: Literal["exit", "stop"]) -> None:
    """`exit` also ends the sessions in progress; `stop` only keeps new ones from joining them."""
    for socket in lab.ssh_sockets.glob(f"*@{host}"):
        attempt("ssh", "-F", "none", "-S", socket, "-O", request, host, timeout=5)
        socket.unlink(missing_ok=True)


def _known_hosts(lab: Lab, host: str) -> Path:
    return lab.ssh / f"{host}.known_hosts"
