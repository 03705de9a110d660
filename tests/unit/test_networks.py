import copy
import json
import re

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.networks import fill_in
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings

V4, V6 = "10.7.0.0/16", "fd00:7::/56"


def manifests(config_map, data, daemon_set, container):
    pod = {"initContainers": [{"name": "install-cni", "env": []}], "containers": [{"name": "sidecar"}, container]}
    return [
        {"kind": "ServiceAccount", "metadata": {"name": daemon_set}},
        {"kind": "ConfigMap", "metadata": {"name": config_map}, "data": data},
        {"kind": "DaemonSet", "metadata": {"name": daemon_set}, "spec": {"template": {"spec": pod}}},
    ]


FLANNEL = manifests(
    "kube-flannel-cfg",
    {"net-conf.json": '{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}'},
    "kube-flannel-ds",
    {"name": "kube-flannel", "args": ["--ip-masq"], "env": []},
)
CALICO = manifests(
    "calico-config",
    {"cni_network_config": '{"ipam": {"type": "calico-ipam"}}'},
    "calico-node",
    {
        "name": "calico-node",
        "env": [{"name": "IP", "value": "autodetect"}, {"name": "FELIX_IPV6SUPPORT", "value": "false"}],
    },
)


def filled(objects, **settings):
    before = copy.deepcopy(objects)
    _, config, daemons = fill_in(objects, ClusterSettings(**settings))
    assert objects == before
    (text,) = config["data"].values()
    return json.loads(text), daemons["spec"]["template"]["spec"]["containers"][1]


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        (V4, {"Network": V4}),
        (f"{V6},{V4}", {"Network": V4, "EnableIPv6": True, "IPv6Network": V6}),
        (V6, {"EnableIPv4": False, "EnableIPv6": True, "IPv6Network": V6}),
    ],
)
def test_flannel_gets_the_clusters_ranges(ranges, expected):
    assert filled(FLANNEL, network="flannel", pod_cidr=ranges)[0] == {"Backend": {"Type": "vxlan"}, **expected}


@pytest.mark.parametrize(
    ("ranges", "interface", "flags"),
    [
        (V4, "", ["--iface=$(NODE_ADDRESS)"]),
        (V6, "", ["--iface=$(NODE_ADDRESS)"]),
        (f"{V4},{V6}", "", ["--iface=$(NODE_ADDRESS)"]),
        (f"{V6},{V4}", "", ["--iface=$(NODE_ADDRESS)", "--public-ipv6=$(NODE_ADDRESS)"]),
        (f"{V6},{V4}", "eth1", ["--iface=eth1"]),
    ],
)
def test_flannel_uses_the_nodes_address_or_the_named_interface(ranges, interface, flags):
    _, container = filled(FLANNEL, network="flannel", pod_cidr=ranges, network_interface=interface)
    assert container["args"] == ["--ip-masq", *flags]
    assert container["env"] == [{"name": "NODE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}]


@pytest.mark.parametrize(
    ("ranges", "expected", "assigned"),
    [
        (V4, ("autodetect", V4, None, "false"), {}),
        (f"{V4},{V6}", ("autodetect", V4, V6, "true"), {"assign_ipv4": "true", "assign_ipv6": "true"}),
        (V6, ("none", "none", V6, "true"), {"assign_ipv4": "false", "assign_ipv6": "true"}),
    ],
)
def test_calico_gets_each_variable_once(ranges, expected, assigned):
    config, container = filled(CALICO, network="calico", pod_cidr=ranges, network_interface="eth1")
    found = {each["name"]: each["value"] for each in container["env"]}
    assert len(found) == len(container["env"])
    assert (
        tuple(map(found.get, ("IP", "CALICO_IPV4POOL_CIDR", "CALICO_IPV6POOL_CIDR", "FELIX_IPV6SUPPORT"))) == expected
    )
    assert {value for name, value in found.items() if name.endswith("_METHOD")} == {"interface=^eth1$"}
    assert config["ipam"] == {"type": "calico-ipam", **assigned}


def pod_of(objects):
    return objects[-1]["spec"]["template"]["spec"]


def test_flannel_may_write_to_a_host_with_selinux_but_the_operators_own_label_stays():
    settings = ClusterSettings(network="flannel")
    assert pod_of(fill_in(FLANNEL, settings))["securityContext"] == {"seLinuxOptions": {"type": "spc_t"}}
    own = copy.deepcopy(FLANNEL)
    pod_of(own)["securityContext"] = {"seLinuxOptions": {"type": "flannel_t"}}
    assert pod_of(fill_in(own, settings))["securityContext"] == {"seLinuxOptions": {"type": "flannel_t"}}


def test_calico_leaves_slipways_plugins_and_the_operators_exceptions_alone():
    def skipped(objects):
        (variable,) = pod_of(fill_in(objects, ClusterSettings(network="calico")))["initContainers"][0]["env"]
        assert variable["name"] == "SKIP_CNI_BINARIES"
        return set(variable["value"].split(","))

    assert skipped(CALICO) == {"bridge", "host-local", "loopback", "portmap"}
    own = copy.deepcopy(CALICO)
    pod_of(own)["initContainers"][0]["env"] = [{"name": "SKIP_CNI_BINARIES", "value": "tuning"}]
    assert skipped(own) == {*skipped(CALICO), "tuning"}


def test_calico_takes_the_interface_by_its_whole_name():
    _, container = filled(CALICO, network="calico", network_interface="eth1.5")
    (method,) = (each["value"] for each in container["env"] if each["name"] == "IP_AUTODETECTION_METHOD")
    names = ("eth1.5", "eth1.50", "veth1.5", "eth105")
    assert [name for name in names if re.search(method.removeprefix("interface="), name)] == ["eth1.5"]
    _, container = filled(CALICO, network="calico", network_interface="eth.*,ens3")
    assert {"name": "IP_AUTODETECTION_METHOD", "value": "interface=eth.*,ens3"} in container["env"]


@pytest.mark.parametrize(("network", "objects"), [("flannel", CALICO), ("calico", FLANNEL)])
def test_other_manifests_pass_only_as_a_custom_network(network, objects):
    with pytest.raises(SlipwayError, match="set slipway_network to custom"):
        fill_in(objects, ClusterSettings(network=network))
    assert fill_in(objects, ClusterSettings(network="custom", pod_cidr=V4)) == objects
