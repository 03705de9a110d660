"""Hosts as folders, with what Kubespray's own templates and defaults give them, by way of the real kubeadm."""

import contextlib
import posixpath
import shlex
from collections.abc import Mapping

import jinja2
import yaml
from ansible.plugins.filter import core
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import certificates
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.values import version_key
from benchkit.surveys import NAME_SERVER, NOW

from harness import kubeadm_roots, programs

ROLES = (
    "kubespray_defaults",
    "etcd_defaults",
    "kubernetes/kubeadm_common",
    "network_plugin/calico_defaults",
    "kubernetes/node",
    "kubernetes/control-plane",
    "kubernetes-apps/ansible",
)
ETCD_SSL = "/etc/ssl/etcd/ssl"
COMPARISONS = {">=": "__ge__", "<": "__lt__"}


class Variables(Mapping):
    """Each is worked out when it is asked for, as Ansible does it."""

    def __init__(self, values):
        self._values = values
        self._jinja = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
        self._jinja.filters |= {
            "ansible.utils.ipwrap": str,
            "bool": lambda value: str(value).lower() == "true",
            "regex_replace": core.regex_replace,
            "to_yaml": yaml.safe_dump,
            "to_nice_yaml": yaml.safe_dump,
            "checksum": len,
            "split": str.split,
            "dirname": posixpath.dirname,
            "to_json": core.to_json,
            "ternary": core.ternary,
        }
        self._jinja.tests["version"] = lambda a, b, how: getattr(version_key(a), COMPARISONS[how])(version_key(b))

    def __getitem__(self, name):
        if name == "lookup":
            return lambda kind, name: self[name] if kind.endswith("vars") else name
        try:
            return self._worked_out(self._values[name])
        except jinja2.TemplateError as error:
            # Jinja also asks for those of a branch that it does not take.
            return jinja2.StrictUndefined(hint=f"{name}: {error}")

    def __contains__(self, name):
        return name == "lookup" or name in self._values

    def __iter__(self):
        return iter(())

    def __len__(self):
        return len(self._values)

    def _worked_out(self, value):
        if isinstance(value, list):
            return [self._worked_out(each) for each in value]
        if isinstance(value, dict):
            return {name: self._worked_out(each) for name, each in value.items()}
        if not (isinstance(value, str) and "{" in value):
            return value
        text = self.render(value).strip()
        if text in ("True", "False") or text.startswith(("[", "{")):
            with contextlib.suppress(yaml.YAMLError):
                return yaml.safe_load(text)
        return text

    def render(self, text):
        template = self._jinja.from_string(text)
        return "".join(template.root_render_func(template.new_context(self, shared=True)))


class Source:
    def __init__(self, hosts, groups, settings):
        self._roles = programs.file("kubespray/2.31.0/roles/etcd/templates/etcd.env.j2").parents[2]
        self._hosts, self._groups, self._settings = hosts, groups, settings
        paths = [path for role in ROLES for part in ("defaults", "vars") for path in self._files(f"{role}/{part}")]
        self._defaults = {name: value for path in paths for name, value in yaml.safe_load(path.read_text()).items()}

    def _files(self, folder):
        return sorted(
            path for path in (self._roles / folder).rglob("*.y*ml") if "main" in str(path.relative_to(self._roles))
        )

    def text(self, template, host):
        role, _slash, name = template.rpartition("/")
        (path,) = (self._roles / role / "templates").rglob(name)
        return Variables({**self._defaults, **self._facts(host), **self._settings}).render(path.read_text())

    def _facts(self, host):
        """What its tasks and its filters for addresses would set."""
        groups = {"kube_control_plane": self._groups["control_plane"], "kube_node": self._groups["worker"]}
        groups |= {
            "etcd": self._groups["etcd"],
            "k8s_cluster": [*self._groups["control_plane"], *self._groups["worker"]],
        }
        servers = [self._hosts[name] for name in groups["kube_control_plane"]]
        return {
            "inventory_hostname": host.name,
            "groups": groups,
            "group_names": [group for group, names in groups.items() if host.name in names],
            "hostvars": {
                name: dict.fromkeys(("main_ip", "main_access_ip"), each.address) for name, each in self._hosts.items()
            },
            "main_ip": host.address,
            "main_ips": [host.address],
            "main_access_ip": host.address,
            "ansible_os_family": "Debian",
            "kube_version": kubeadm_roots.VERSION,
            "etcd_version": "3.6.10",
            "etcd_image_tag": "v3.6.10",
            "etcd_cluster_is_healthy": {"rc": 0},
            "kube_service_subnets": "10.233.0.0/18",
            "kube_pods_subnets": "10.233.64.0/18",
            "skydns_server": "10.233.0.3",
            "clusterIP": "10.233.0.3",
            "apiserver_sans": ["localhost", "127.0.0.1", "::1", *(v for e in servers for v in (e.name, e.address))],
            "kubelet_cgroup_driver": "systemd",
            "nginx_conf": {"checksum": "0"},
        }


def build(folder, groups, **settings):
    hosts = kubeadm_roots.bare_hosts(folder, groups)
    source = Source(hosts, groups, settings)
    nodes = [hosts[name] for name in dict.fromkeys([*groups["control_plane"], *groups["worker"]])]
    for host in nodes:
        host.path("/etc/kubernetes/ssl").mkdir(parents=True)
        host.path(kubeadm_roots.PKI).symlink_to("ssl")
    _etcd(source, hosts, groups)

    def config(host):
        documents = yaml.safe_load_all(source.text("kubernetes/control-plane/kubeadm-config.v1beta4.yaml.j2", host))
        return [each for each in documents if each["kind"] != "UpgradeConfiguration"]

    cluster = kubeadm_roots.build(hosts, groups, config)
    cluster.members = {hosts[name].address: f"etcd{number}" for number, name in enumerate(groups["etcd"], 1)}
    for host in nodes:
        _node(source, host, host.name in groups["control_plane"])
    del cluster.objects["/api/v1/namespaces/kube-system/services/kube-dns"]
    for name in ("coredns-config", "coredns-deployment", "coredns-svc", "dns-autoscaler"):
        kubeadm_roots.put(cluster, yaml.safe_load(source.text(f"kubernetes-apps/ansible/{name}.yml.j2", nodes[0])))
    return cluster


def _etcd(source, hosts, groups):
    ca, ca_key = certificates.new_ca("etcd-ca", NOW)
    for name in dict.fromkeys([*groups["etcd"], *groups["control_plane"]]):
        host, is_member = hosts[name], name in groups["etcd"]
        host.write(f"{ETCD_SSL}/ca.pem", ca)
        for kind in ("node", *["member"] * is_member):
            leaf = certificates.Leaf(
                kind, "ca", name, (), ("server", "client"), (name, host.address, "etcd.kube-system")
            )
            for ending, text in zip((".pem", "-key.pem"), certificates.issue(leaf, ca, ca_key, NOW), strict=True):
                host.write(f"{ETCD_SSL}/{kind}-{name}{ending}", text, 0o600)
        if is_member:
            host.write(f"{ETCD_SSL}/ca-key.pem", ca_key, 0o600)
            host.write("/etc/etcd.env", source.text("etcd/etcd.env.j2", host))
            host.write("/etc/systemd/system/etcd.service", source.text("etcd/etcd-host.service.j2", host))
            host.units["etcd"] = (["/usr/local/bin/etcd"], _environment(host, "/etc/etcd.env"))


def _node(source, host, is_server):
    host.write("/etc/resolv.conf", f"nameserver 169.254.25.10\nnameserver {NAME_SERVER}\n")
    host.write(
        "/etc/kubernetes/kubelet-config.yaml", source.text("kubernetes/node/kubelet-config.v1beta1.yaml.j2", host)
    )
    host.write("/etc/kubernetes/kubelet.env", source.text("kubernetes/node/kubelet.env.v1beta1.j2", host))
    environment = _environment(host, "/etc/kubernetes/kubelet.env")
    unit = source.text("kubernetes/node/kubelet.service.j2", host)
    host.write("/etc/systemd/system/kubelet.service", unit)
    start = unit.partition("ExecStart=")[2].partition("Restart=")[0]
    program, *variables = start.replace("\\\n", " ").split()
    words = [word for variable in variables for word in environment.get(variable[1:], "").split()]
    host.units["kubelet"] = ([program, *words], environment)
    server = f"https://{'127.0.0.1' if is_server else 'localhost'}:6443"
    host.edit("/etc/kubernetes/kubelet.conf", lambda config: config["clusters"][0]["cluster"].update(server=server))
    if is_server:
        text = source.text("kubernetes/control-plane/kubescheduler-config.yaml.j2", host)
        host.write("/etc/kubernetes/kubescheduler-config.yaml", text)
    else:
        host.write(
            "/etc/kubernetes/manifests/nginx-proxy.yaml", source.text("kubernetes/node/nginx-proxy.manifest.j2", host)
        )


def _environment(host, path):
    words = shlex.split(host.path(path).read_text().replace("\\\n", " "), comments=True)
    return dict(word.split("=", 1) for word in words)
