"""etcd as a unit that takes its settings from the environment, with certificates from OpenSSL."""

from labkit import debian

from harness.foreign import hosts

FOLDER = "/etc/ssl/etcd/ssl"
MEMBER = "etcd1"
UNIT = """\
[Service]
Type=notify
User=root
EnvironmentFile=/etc/etcd.env
ExecStart=/usr/local/bin/etcd
Restart=always
RestartSec=10s
[Install]
WantedBy=multi-user.target
"""
# The CA has only the extensions that OpenSSL gives by default. $1 has the alternative names, and the rest are holders.
SIGN = f"""
useradd --system etcd
install -d -m 700 -o etcd {FOLDER} /var/lib/etcd
cd {FOLDER}
openssl req -x509 -newkey rsa:2048 -noenc -keyout ca-key.pem -out ca.pem -days 36500 -subj /CN=etcd-ca
for name in "${{@:2}}"; do
  openssl req -newkey rsa:2048 -noenc -keyout $name-key.pem -subj /CN=etcd-$name |
    openssl x509 -req -CA ca.pem -CAkey ca-key.pem -days 36500 -out $name.pem \\
      -extfile <(printf 'extendedKeyUsage=clientAuth,serverAuth\\nbasicConstraints=CA:FALSE\\nsubjectAltName=%s' $1)
done
chown etcd *
"""


def start(lab, host, clients):
    address = lab.address(host)
    hosts.install(lab, host, "openssl")
    hosts.send_programs(host, *(debian.fetch() / "unpacked/usr/bin" / name for name in ("etcd", "etcdctl", "etcdutl")))
    holders = " ".join([f"member-{host}", f"admin-{host}", *(f"node-{client}" for client in clients)])
    lab.ssh(host, f"bash -es DNS:localhost,DNS:{host},DNS:etcd,IP:{address},IP:127.0.0.1 {holders}", stdin=SIGN)
    for client in clients:
        paths = access(client).values()
        hosts.write(lab, client, {path: lab.ssh(host, f"cat {path}") + "\n" for path in paths}, "640")
    hosts.write(lab, host, {"/etc/etcd.env": _environment(host, address), "/etc/systemd/system/etcd.service": UNIT})
    lab.ssh(host, "systemctl enable --now etcd")


def access(client):
    """As kubeadm's configuration has it."""
    own = f"{FOLDER}/node-{client}"
    return {"caFile": f"{FOLDER}/ca.pem", "certFile": f"{own}.pem", "keyFile": f"{own}-key.pem"}


def _environment(host, address):
    clients, peers = f"https://{address}:2379", f"https://{address}:2380"
    tls = {
        "trusted_ca_file": f"{FOLDER}/ca.pem",
        "cert_file": f"{FOLDER}/member-{host}.pem",
        "key_file": f"{FOLDER}/member-{host}-key.pem",
    }
    settings = {
        "name": MEMBER,
        "data_dir": "/var/lib/etcd",
        "advertise_client_urls": clients,
        "listen_client_urls": f"{clients},https://127.0.0.1:2379",
        "initial_advertise_peer_urls": peers,
        "listen_peer_urls": peers,
        "initial_cluster": f"{MEMBER}={peers}",
        "initial_cluster_state": "new",
        "initial_cluster_token": "k8s_etcd",
        **tls,
        **{f"peer_{name}": path for name, path in tls.items()},
        "client_cert_auth": "true",
        "peer_client_cert_auth": True,
        "proxy": "off",
        "metrics": "basic",
        "log_level": "info",
        "election_timeout": 5000,
        "heartbeat_interval": 250,
        "auto_compaction_retention": 8,
        "snapshot_count": 100000,
        "quota_backend_bytes": 2 << 30,
        "max_request_bytes": 1572864,
        "max_snapshots": 5,
        "max_wals": 5,
        "experimental_initial_corrupt_check": True,
        "experimental_watch_progress_notify_interval": "5s",
    }
    own = f"{FOLDER}/admin-{host}"
    tool = {
        "endpoints": "https://127.0.0.1:2379",
        "cacert": f"{FOLDER}/ca.pem",
        "cert": f"{own}.pem",
        "key": f"{own}-key.pem",
    }
    groups = {"ETCD": settings, "ETCDCTL": tool}
    return "".join(
        f"{prefix}_{name.upper()}={value}\n" for prefix, group in groups.items() for name, value in group.items()
    )
