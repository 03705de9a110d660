"""HAProxy in front of the API servers: a balancer with its virtual address, or a node's own proxy."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass, field
from typing import Any

from .. import layout
from ..flags import named, named_for_haproxy
from ..host.reconcile.probes import Exists, Listening
from ..host.reconcile.resources import Component, Delivered, File, Peers, Port, Unit
from ..host.services.ways import Forwards
from .pieces import checks, parts, selinux_policy

CONFIG_DIR = "/etc/slipway"
IS_UP = "/bin/systemctl is-active --quiet slipway-haproxy.service"
# Fedora's policy does not let keepalived ask systemd, but leaves the scripts in this folder unconfined.
CHECK_SCRIPT = "/usr/libexec/keepalived/slipway-haproxy"


@dataclass(frozen=True)
class Spec:
    backends: dict[str, str]
    local: bool = False
    port: int = 8443
    backend_port: int = layout.API_PORT
    virtual_ip: str = ""
    address: str = ""
    interface: str = ""
    peers: list[str] = field(default_factory=list)
    router_id: int = 0
    # For servers that refuse anonymous requests.
    check_cert_file: str = ""
    check_key_file: str = ""
    extra_args: list[str] = field(default_factory=list)
    keepalived_args: dict[str, Any] = field(default_factory=dict)
    selinux: bool = False

    def __post_init__(self) -> None:
        checks.require(bool(self.backends), "backends", self.backends, "at least one API server")
        for name, address in self.backends.items():
            checks.word("a back end's name", name)
            checks.addresses(f"the address of {name}", address)
        checks.port("port", self.port)
        checks.port("backend_port", self.backend_port)
        checks.addresses("peers", *self.peers)
        paired = bool(self.check_cert_file) == bool(self.check_key_file)
        checks.require(paired, "check_key_file", self.check_key_file, "given together with check_cert_file")
        if self.virtual_ip:
            checks.require(not self.local, "virtual_ip", self.virtual_ip, "unset for a local proxy")
            checks.addresses("virtual_ip", self.virtual_ip)
            checks.addresses("address", self.address)
            checks.word("interface", self.interface)
            checks.require(0 <= self.router_id < 256, "router_id", self.router_id, "from 1 to 255")


def names(local: bool) -> tuple[str, ...]:
    return (selinux_policy.name_of(_name(local)), _name(local), *(() if local else ("keepalived",)))


def _name(local: bool) -> str:
    return "local-proxy" if local else "haproxy"


def components(spec: Spec) -> list[Component]:
    policy = [_policy(_name(spec.local))] if spec.selinux else []
    return [*policy, _haproxy(spec), *([_keepalived(spec)] if spec.virtual_ip else [])]


def _policy(name: str) -> Component:
    # With NoNewPrivileges, HAProxy would stay in systemd's own domain.
    entering = "(allow init_t haproxy_t (process2 (nnp_transition)))"
    # What Fedora's boolean haproxy_connect_any would allow. That one stays the operator's.
    ports = "(allow haproxy_t port_type (tcp_socket (name_bind name_connect)))"
    # Fedora's policy allows this only by way of the boolean for Kerberos.
    addresses = "(allow haproxy_t node_t (tcp_socket (node_bind)))"
    # For the certificate of its health checks. Policies differ in the type's name, and in the folder's.
    labels = [
        f'(filecon "{folder}/slipway-{name}(/.*)?" any (system_u object_r {kind} ((s0) (s0))))'
        for kind in ("haproxy_var_run_t", "haproxy_runtime_t")
        for folder in ("/run", "/var/run")
    ]
    return selinux_policy.component(name, [entering, ports, addresses, *labels])


def _haproxy(spec: Spec) -> Component:
    name = _name(spec.local)
    config = f"{CONFIG_DIR}/{name}.cfg"
    bind = "127.0.0.1" if spec.local else ""
    # HAProxy takes a certificate and its key only as one file.
    identity = f"/run/slipway-{name}/check.pem" if spec.check_cert_file else ""
    pair = [Delivered(spec.check_cert_file, 0o644), Delivered(spec.check_key_file, 0o600)] if identity else []
    joining = ["/bin/sh", "-c", 'umask 077; cat -- "$@" > "$0"', identity, *(each.path for each in pair)]
    return Component(
        name=name,
        packages=("haproxy",),
        # Debian's package leaves it behind.
        data=("/var/lib/haproxy",),
        files=(File(config, _haproxy_config(spec, bind, identity)),),
        delivered=tuple(pair),
        named=named_for_haproxy(spec.extra_args),
        unit=Unit(
            f"slipway-{name}",
            "HAProxy for the Kubernetes API",
            [["/usr/sbin/haproxy", "-db", "-f", config, *spec.extra_args]],
            after=(f"{selinux_policy.unit_of(name)}.service",) if spec.selinux else (),
            settings={
                **parts.HARDENED,
                "SuccessExitStatus": "143",
                **({"RuntimeDirectory": f"slipway-{name}"} if identity else {}),
            },
            before_start=(joining,) if identity else (),
        ),
        ports=(Port(spec.port, address=bind),),
        probes=(Listening("127.0.0.1", spec.port),),
        ways=(_forwards(spec, "127.0.0.1"),),
        peers=Peers([Listening(peer, spec.port) for peer in spec.peers], min(1, len(spec.peers))),
    )


def _forwards(spec: Spec, address: str) -> Forwards:
    servers = [spec.backends[name] for name in sorted(spec.backends)]
    return Forwards(address, spec.port, servers, spec.backend_port, spec.check_cert_file, spec.check_key_file)


def _haproxy_config(spec: Spec, bind: str, identity: str) -> str:
    certificate = f" crt {identity}" if identity else ""
    servers = "".join(
        f"  server {name} {layout.host_port(spec.backends[name], spec.backend_port)}\n"
        for name in sorted(spec.backends)
    )
    ipv6 = any(":" in address for address in (*spec.backends.values(), spec.virtual_ip))
    listen = f":::{spec.port} v4v6" if ipv6 and not bind else f"{bind or '*'}:{spec.port}"
    # Every node asks every server. Either pace notices within the 4 s that a server keeps serving as it stops.
    pace = "inter 2s fastinter 500ms downinter 1s" if spec.local else "inter 1s"
    # A certificate that has expired must not take every server away.
    # SELinux denies HAProxy the executable memory that it compiles a pattern into.
    statuses = "status 200,401" if spec.selinux else "rstatus ^(200|401)$"
    tolerance = f"\n  http-check expect {statuses}" if identity else ""
    return f"""\
global
  user haproxy
  group haproxy
  maxconn {2000 if spec.local else 8000}
  log stdout format short daemon notice

defaults
  mode tcp
  log global
  timeout connect 1s
  timeout check 3s
  # Watches, logs and exec stay open and idle for long.
  timeout client 4h
  timeout server 4h
  retries 3
  option redispatch 1

listen kube-apiserver
  bind {listen}
  balance roundrobin
  option httpchk GET /readyz{tolerance}
  option clitcpka
  # A server that is not ready keeps its connections, to finish them; a dead one loses them through tcp-ut.
  option srvtcpka
  srvtcpka-idle 5s
  srvtcpka-intvl 2s
  # TLS passes through, so clients verify the server themselves.
  default-server check check-ssl verify none{certificate} {pace} fall 2 rise 2 tcp-ut 10s
{servers}"""


def _keepalived(spec: Spec) -> Component:
    config = f"{CONFIG_DIR}/keepalived.conf"
    flags = {"use-file": config, "pid": "/run/slipway-keepalived.pid", "vrrp_pid": "/run/slipway-vrrp.pid"}
    command = parts.with_switches(parts.command("/usr/sbin/keepalived", flags, spec.keepalived_args))
    check = File(CHECK_SCRIPT, f"#!/bin/sh\nexec {IS_UP}\n", 0o755, watched=False)
    return Component(
        name="keepalived",
        packages=("keepalived",),
        files=(File(config, _keepalived_config(spec)), *([check] if spec.selinux else [])),
        named=named("keepalived", spec.keepalived_args),
        unit=Unit(
            "slipway-keepalived",
            "Virtual address of the Kubernetes API",
            [[*command, "--dont-fork", "--vrrp", "--log-console", "--no-syslog"]],
            after=("slipway-haproxy.service",),
            # The parent must outlive the child, which takes the address down as it stops.
            settings={"KillMode": "mixed"},
        ),
        probes=(Exists("/run/slipway-vrrp.pid", "keepalived has not started VRRP"),),
        ways=(_forwards(spec, spec.virtual_ip),),
    )


def _keepalived_config(spec: Spec) -> str:
    router_id = spec.router_id or int(ipaddress.ip_address(spec.virtual_ip)) % 256 or 1
    peers = "".join(f"    {peer}\n" for peer in sorted(spec.peers))
    unicast = f"  unicast_src_ip {spec.address}\n  unicast_peer {{\n{peers}  }}\n" if peers else ""
    return f"""\
global_defs {{
  enable_script_security
  script_user root
}}

vrrp_script haproxy {{
  script "{CHECK_SCRIPT if spec.selinux else IS_UP}"
  interval 1
  timeout 5
  fall 2
  rise 1
}}

# Equal priorities and no preemption: the address moves only when its holder fails.
vrrp_instance kubernetes_api {{
  state BACKUP
  nopreempt
  priority 100
  advert_int 1
  interface {spec.interface}
  virtual_router_id {router_id}
{unicast}  virtual_ipaddress {{
    {spec.virtual_ip}
  }}
  track_script {{
    haproxy
  }}
}}
"""
