import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import hooks, registries, software
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.registries import Registry

HOOK = {"script": "a.sh", "type": "prehook", "operations": ["join"]}


def test_a_hook_as_a_survey_types_it():
    given = {**HOOK, "operations": "deploy, upgrade", "roles": "masters kube_node", "timeout": "1m30s"}
    assert hooks.parse(given) == hooks.Hook("a.sh", "prehook", ("deploy", "upgrade"), {"control_plane", "worker"}, 90)


def test_a_schedule_of_eggos_stands_for_a_type_and_two_operations():
    hook = hooks.parse({"script": "a.sh", "schedule": "postcleanup", "timeout": ""})
    assert (hook.type, hook.operations, hook.eggo_operator) == ("posthook", ("delete", "cleanup"), "cleanup")
    assert (hook.timeout, {"worker", "etcd"} <= hook.roles) == (30, True)


def test_software_is_normalised():
    item = software.parse_item({"type": "bin", "name": "my tool, other", "dst": "//opt/x/../bin/", "roles": "etcds"})
    assert item == software.Item("bin", ("my tool", "other"), {"etcd"}, "/opt/bin")


def test_a_source_is_for_all_architectures_or_by_architecture():
    assert software.parse_source("packages") == {"amd64": "packages", "arm64": "packages"}
    assert software.parse_source('{"arm64": "arm.tgz"}') == {"arm64": "arm.tgz"}


def test_ports_in_every_spelling():
    given = {
        "worker": 80,
        "workers": ["53/UDP", {"port": 69, "protocol": "udp"}],
        "master": "30000-32767, 9",
        "etcd": None,
    }
    assert software.parse_ports(given) == {
        "worker": ["80/tcp", "53/udp", "69/udp"],
        "control_plane": ["30000-32767/tcp", "9/tcp"],
        "etcd": [],
    }


def test_registries_are_normalised_and_hide_their_passwords():
    found = registries.parse(
        {
            "Docker.io": {"mirrors": ["mirror.example", "http://near:5000"]},
            "[2001:db8::1]:5000": {"insecure": "yes", "username": "ann", "password": "hunter2"},
            "plain.example": None,
        }
    )
    assert found == {
        "docker.io": Registry(mirrors=("https://mirror.example", "http://near:5000")),
        "[2001:db8::1]:5000": Registry(insecure=True, username="ann", password="hunter2"),
        "plain.example": Registry(),
    }
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("parse", "value", "advice"),
    [
        (hooks.parse, {**HOOK, "script": ""}, "with a script"),
        (hooks.parse, {**HOOK, "schedule": "prejoin"}, "not both"),
        (hooks.parse, {"script": "a.sh", "type": "prehook"}, "a type and operations"),
        (hooks.parse, {**HOOK, "type": "before"}, "its type is wrong"),
        (hooks.parse, {**HOOK, "operations": ["reboot"]}, "its operations is wrong"),
        (hooks.parse, {**HOOK, "operations": []}, "operation"),
        (hooks.parse, {**HOOK, "roles": ["database"]}, "its roles is wrong"),
        (hooks.parse, {**HOOK, "timeout": "soon"}, "its timeout is wrong"),
        (hooks.parse, {**HOOK, "role": "worker"}, "only the keys"),
        (software.parse_item, {"type": "repo"}, "a type and a name"),
        (software.parse_item, {"type": "repo", "name": "--yes"}, "plain name of a package"),
        (software.parse_item, {"type": "repo", "name": "jq", "dst": "/opt"}, "a dst if, and only if"),
        (software.parse_item, {"type": "file", "name": "a"}, "a dst if, and only if"),
        (software.parse_item, {"type": "file", "name": "a", "dst": "opt"}, "an absolute path"),
        (software.parse_item, {"type": "shell", "name": "a.sh"}, "a schedule if, and only if"),
        (software.parse_source, {"riscv64": "a"}, "only the keys amd64, arm64"),
        (software.parse_ports, {"worker": [0]}, "1 to 65535"),
        (software.parse_ports, {"worker": ["1-65536"]}, "1 to 65535"),
        (software.parse_ports, {"worker": ["90-80"]}, "from a lower to a higher"),
        (software.parse_ports, {"worker": ["80/sctp"]}, "a port such as"),
        (software.parse_ports, {"database": [80]}, "one of control_plane"),
        (registries.parse, {"a.example": {"password": "hunter2"}}, "for a.example, .*both a username and a password"),
        (registries.parse, {"a.example": {"mirrors": ["https://ann:hunter2@b.example"]}}, "without a login"),
        (registries.parse, {"https://ann:hunter2@a.example": {}}, "a.example"),
        (registries.parse, {"ann:hunter2@a.example": {}}, "a.example"),
        (registries.parse, {"a.example": {"mirror": "b.example"}}, "only the keys"),
    ],
)
def test_a_wrong_entry_is_refused_with_advice_and_without_its_password(parse, value, advice):
    with pytest.raises(ValueError, match=advice) as caught:
        parse(value)
    assert "hunter2" not in str(caught.value)
