"""slipway_containerd_config and slipway_runtime_classes, from the variable to containerd's file."""

import tomllib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.components import runtime
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.runtime import parse_classes, parse_config

CRI, RUNTIME, IMAGES = (f"io.containerd.{name}" for name in ("grpc.v1.cri", "cri.v1.runtime", "cri.v1.images"))


def rendered(version, config=False, classes=False):
    spec = runtime.Spec("1.9.1", version, "1.3.3", "pause", config=parse_config(config), classes=parse_classes(classes))
    (component,) = (each for each in runtime.components(spec) if each.name == "containerd")
    return tomllib.loads(component.files[0].content)


@pytest.mark.parametrize(
    "given",
    [
        {"plugins": {IMAGES: {"discard_unpacked_layers": True}}},
        {"plugins": {CRI: {"containerd": {"discard_unpacked_layers": True}}}},
        {"plugins": {f'"{CRI}".containerd': {"discard_unpacked_layers": True}}},
        {f"plugins.'{IMAGES}'.discard_unpacked_layers": True},
        {f"plugins.{CRI}.containerd.discard_unpacked_layers": True},
        f'# mine\nversion = 2\n[plugins."{CRI}".containerd]\ndiscard_unpacked_layers = true\n',
        f"plugins:\n  {IMAGES}: {{discard_unpacked_layers: true}}",
    ],
)
def test_every_spelling_reaches_both_versions(given):
    assert rendered("1.7.24", given)["plugins"][CRI]["containerd"]["discard_unpacked_layers"] is True
    assert rendered("2.3.4", given)["plugins"][IMAGES]["discard_unpacked_layers"] is True
    assert (set(rendered("1.7.24", given)["plugins"]), rendered("2.3.4", given)["version"]) == ({CRI}, 3)


def test_it_is_merged_and_text_stays_text():
    text = 'a "b"\\\n[c] é😀\x7f'
    own = {"stream_server_port": "1", "unset_seccomp_profile": text, "cni": {"max_conf_num": 2}}
    given = {"plugins": {CRI: own}, "timeouts": {"io.containerd.timeout.shim.load": "9s"}, "x": [{"a.b": [1.5]}]}
    config = rendered("2.3.4", given)
    assert config["plugins"][CRI] == {"stream_server_port": "1"}
    assert config["plugins"][RUNTIME]["unset_seccomp_profile"] == text
    assert set(config["plugins"][RUNTIME]["cni"]) == {"bin_dirs", "conf_dir", "max_conf_num"}
    assert (config["timeouts"], config["x"]) == (given["timeouts"], given["x"])


@pytest.mark.parametrize(
    "text", ["# mine\n[debug]\nlevel = 'info'\n", "debug.level = 'info'\n", "debug:\n  level: info\n"]
)
def test_text_may_be_as_windows_saves_it(text):
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert parse_variable("slipway_containerd_config", saved) == {"debug": {"level": "info"}}


def test_a_plugin_that_the_kubelet_does_not_need_may_be_disabled():
    given = {"disabled_plugins": ["io.containerd.snapshotter.v1.zfs"]}
    assert parse_config(given) == given


def test_what_repeats_slipways_own_changes_nothing():
    assert parse_config({f"plugins.{CRI}.containerd.runtimes.runc.options.SystemdCgroup": True, "version": 2}) == {}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"root": "/data"}, "slipway_containerd_data_dir"),
        ({"Root": "/data"}, "slipway_containerd_data_dir"),
        ({"plugins": {CRI: {"registry": {"configs": {"r.test": {"auth": {"password": "s3cret"}}}}}}}, "_registries"),
        ({"plugins": {IMAGES: {"registry": {"headers": {"Authorization": ["s3cret"]}}}}}, "slipway_registries"),
        ({"plugins": {CRI: {"registry": {"mirrors": {"docker.io": {"endpoint": ["x"]}}}}}}, "slipway_registries"),
        ({"plugins": {CRI: {"sandbox_image": "x"}}}, "slipway_pause_image"),
        ({f"plugins.{CRI}.containerd.runtimes.runc.options.SystemdCgroup": False}, "the kubelet needs"),
        ({f"plugins.{CRI}.containerd.runtimes.runc.options.NoNewKeyRing": True}, "nearest is NoNewKeyring"),
        ({"plugins": {CRI: {"enable_cdi": True}, RUNTIME: {"enable_cdi": False}}}, "only once"),
        ('disabled_plugins = ["cri"]', "disabled_plugins has cri"),
        *(({"disabled_plugins": ["x", name]}, "the kubelet runs every pod") for name in (CRI, RUNTIME, IMAGES)),
        ({"disabled_plugins": CRI}, "a list for disabled_plugins"),
        ({"plugins": 1}, "a map for plugins"),
        ({"debug": 1, "debug.level": "info"}, "not as both"),
        ({"debug": {"level": None}}, "no null"),
        ({"debug..level": "info"}, "keys that TOML takes"),
        ("[debug\npassword = s3cret", "valid TOML"),
    ],
)
def test_a_bad_configuration_is_refused_without_its_values(given, words):
    with pytest.raises(ValueError, match=words) as caught:
        parse_config(given)
    assert "s3cret" not in str(caught.value)


def test_a_class_becomes_a_handler():
    classes = {
        "crun": None,
        "mine": {"binary": "/opt/mine", "options": {"NoNewKeyring": True}},
        "gvisor": {"type": "io.containerd.runsc.v1", "binary": "/opt/shim", "options": {"ConfigPath": "/etc/r.toml"}},
    }
    config = {f"plugins.{CRI}.containerd.runtimes.crun.pod_annotations": ["run.oci.*"]}
    for version, plugin in (("1.7.24", CRI), ("2.3.4", RUNTIME)):
        handlers = rendered(version, config, classes)["plugins"][plugin]["containerd"]["runtimes"]
        assert handlers["crun"] == {
            "runtime_type": "io.containerd.runc.v2",
            "pod_annotations": ["run.oci.*"],
            "options": {"BinaryName": "crun", "SystemdCgroup": True},
        }
        assert handlers["mine"]["options"] == {"BinaryName": "/opt/mine", "SystemdCgroup": True, "NoNewKeyring": True}
        assert handlers["gvisor"] == {
            "runtime_type": "io.containerd.runsc.v1",
            "runtime_path": "/opt/shim",
            "options": {"ConfigPath": "/etc/r.toml"},
        }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"Crun": {}}, "lower-case"),
        ({"runc": {}}, "default handler"),
        ({"crun": False}, "left out of the map"),
        ({"crun": {"binnary": "crun"}}, "only the keys binary"),
        ({"crun": {"binary": "bin/crun"}}, "absolute path"),
        ({"crun": {"options": {"systemd_cgroup": True}}}, "nearest is SystemdCgroup"),
        ({"crun": {"options": {"SystemdCgroup": "yes"}}}, "true or false"),
        ({"gvisor": {"type": "runsc"}}, "io.containerd.runsc.v1"),
        (["crun"], "a map"),
    ],
)
def test_a_bad_class_is_refused(given, words):
    with pytest.raises(ValueError, match=words):
        parse_classes(given)
