"""Records, channels and variables, as people write them."""

from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet import configuration
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running import variables
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.running.credentials import Credentials
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.scheduling import loop
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import records, registry
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings import inventory
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import parse_variable

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_record_keeps_its_text(fleet, encoding):
    path = fleet.write("a/cluster.yml", "")
    text = (
        "Account: 0123\r\nalias: Köln {{ x }}\r\nchannel: 1.30\r\nenvironment: NO\r\nlifecycle: Decommission_Requested"
    )
    path.write_bytes(text.encode(encoding))
    assert records.read(path) == records.Record(
        "a", "Köln {{ x }}", "0123", "no", "slipway", "1.30", "decommission-requested"
    )


@pytest.mark.parametrize(
    ("text", "blocked"),
    [
        ("false", False),
        ("'No'", False),
        ("true", True),
        ("sale", True),
        *((blank, True) for blank in ("", "#4711 wait", "''", "~", "!wait")),
    ],
)
def test_a_block(fleet, text, blocked):
    path = fleet.write("a/cluster.yml", f"lifecycle: ready\nupdate-block: {text}")
    assert bool(records.read(path).update_block) is blocked


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lifecycle is missing"),
        ("lifecycle: decommission", "must be one of requested"),
        ("lifecycle: ready\nlifecycle: decommission-requested", "line 2: lifecycle is given twice"),
        ("lifecycle: ready\nupdate_blok: true", "the nearest is update_block"),
        ("lifecycle: ready\nid: b", "the folder's name, a"),
        ("lifecycle: ready\nchannel: [a]", "line 2: channel must be text"),
        ("lifecycle: ready\n  alias: x", "line 2"),
        ("lifecycle: ready\ndecommission_unrecorded_until: true", "a day, written YYYY-MM-DD"),
        ("lifecycle: ready\ndecommission_unrecorded_until: 01/02/2030", "a day, written YYYY-MM-DD"),
        ("- ready", "one map"),
    ],
)
def test_a_bad_record_names_the_cause(fleet, text, words):
    with pytest.raises(SlipwayError, match=words):
        records.read(fleet.write("a/cluster.yml", text))


def test_the_version_follows_what_a_run_depends_on(fleet):
    def digest():
        return registry.read(fleet.root / "clusters", fleet.store, "a").digest

    fleet.cluster("a")
    seen = [digest()]
    fleet.cluster("a", alias="A", lifecycle="ready", update_block=True)
    fleet.write("clusters/a/.hosts.yml.swp", "x")
    assert digest() == seen[0]
    for account, environment in (("ab", "c"), ("a", "bc")):
        fleet.cluster("a", account=account, environment=environment)
        seen.append(digest())
    (fleet.root / "clusters/a/group_vars").symlink_to(fleet.root / "common")
    for text in ("x: 1", "x: 2"):
        fleet.write("common/all.yml", text)
        seen.append(digest())
    assert len(set(seen)) == 5


def test_a_channels_paths_become_absolute(fleet):
    given = {
        "slipway_addons": ["a.yml", {"src": "b", "wait": False}, "https://example.com/c", "/d", "{{ e }}"],
        "slipway_hooks": {"script": "h.sh"},
        "slipway_ca_dir": "cas",
        "slipway_kubeconfig": "in-each-clusters-folder",
    }
    checkout = fleet.write("checkout/channel.yml", given).parent
    (checkout / "cas").mkdir()
    assert variables.of_channel(checkout) == given | {
        "slipway_addons": [f"{checkout}/a.yml", {"src": f"{checkout}/b", "wait": False}, *given["slipway_addons"][2:]],
        "slipway_hooks": [{"script": f"{checkout}/h.sh"}],
        "slipway_ca_dir": f"{checkout}/cas",
    }


def test_the_paths_of_a_channels_charts_and_kustomizations_become_absolute(fleet):
    remote = [{"chart": "shop", "repo": "https://a.test", "values": {"src": "a"}}, {"kustomization": "github.com/a/b"}]
    local = [{"chart": "shop", "values": ["a.yml", {"b": "c"}]}, {"kustomization": "shop"}]
    checkout = fleet.write("checkout/channel.yml", {"slipway_addons": [*remote, *local]}).parent
    (checkout / "shop").mkdir()
    assert variables.of_channel(checkout)["slipway_addons"] == [
        *remote,
        {"chart": f"{checkout}/shop", "values": [f"{checkout}/a.yml", {"b": "c"}]},
        {"kustomization": f"{checkout}/shop"},
    ]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("chanel.yml", "", "has no channel.yml"),
        ("channel.yml", "slipway_confirm: a", "cannot set slipway_confirm"),
        ("channel.yml", "slipway_addons: []\nslipway_addons: []", "given twice"),
        ("channel.yml", "slipway_addons: 3", "must be a list"),
    ],
)
def test_a_bad_channel_names_the_cause(fleet, name, text, words):
    with pytest.raises(SlipwayError, match=words):
        variables.of_channel(fleet.write(f"checkout/{name}", text).parent)


def test_all_bad_variables_are_named_at_once(fleet):
    given = fleet.prefixed(
        concurency=2, resync="daily", enabled_providers="fils", status_dir=str(fleet.root / "clusters/s")
    )
    with pytest.raises(SlipwayError) as refusal:
        configuration.read(given, Path)
    for words in ("nearest is slipway_fleet_concurrency", "slipway_fleet_resync", "has fils", "must be outside"):
        assert words in str(refusal.value)


def test_awx_needs_a_status_folder(fleet, monkeypatch):
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", str(fleet.root))
    with pytest.raises(SlipwayError, match="do not last"):
        configuration.read(fleet.prefixed(status_dir=""), Path)


def test_the_example_fleet_plans(tmp_path):
    given = yaml.safe_load((ROOT / "examples/fleet/fleet.yml").read_text())
    settings = configuration.read(given | {"slipway_fleet_status_dir": str(tmp_path)}, ROOT.joinpath)
    planned = loop.reconcile(settings, Credentials(), dry=True, display=print)["fleet"]
    assert (planned["queue"], planned["counts"]) == (["test-1"], {"queued": 1, "held": 1, "blocked": 1})
    shared = variables.of_channel(ROOT / "examples/fleet/channel")
    parsed = {name: parse_variable(name, value) for name, value in shared.items()}
    assert Path(parsed["slipway_addons"][0]).is_file() and Path(parsed["slipway_hooks"][0].script).is_file()


@pytest.mark.parametrize("name", ["slipwy", "Slipway", "slipwayy", "myslipway", "slipway2", "_slipway", "site"])
def test_a_run_refuses_a_slip_in_the_prefix_but_not_a_name_of_ones_own(name):
    problems = []
    inventory.read({"a": set()}, {"a": {f"{name}_batch_size": None}}, problems)
    assert ("The nearest is slipway_batch_size" in "".join(problems)) == (name in ("slipwy", "Slipway", "slipwayy"))
