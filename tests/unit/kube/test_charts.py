"""The parts of a release's handling that need no cluster. tests/integration/test_real_helm.py has the rest."""

import base64
import json
import threading

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.addons import graph
from ansible_collections.slipway.k8s.plugins.module_utils.kube.addons.graph import Piece
from ansible_collections.slipway.k8s.plugins.module_utils.kube.addons.roster import releases_of
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts import contents, history
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts.helm import reason
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts.model import Chart, Release
from ansible_collections.slipway.k8s.plugins.module_utils.kube.charts.secrecy import Secrecy

CHART = Chart(1, "shop", "a", "", "digest", "shop", "1.0.0", {"word": "one"})


def stored(api, *revisions):
    """Each revision is its status, the revision that Slipway made it from, and its manifest."""
    secrets = {}
    for number, (status, made, manifest) in enumerate(revisions, 1):
        labels = {"name": "shop", "version": str(number), "status": status}
        labels.update({history.REVISION: str(made), history.WANTED: CHART.wanted})
        data = {"release": history.encoded({"info": {"status": status}, "manifest": manifest})}
        secrets[f"v{number}"] = {"metadata": {"name": f"v{number}", "namespace": "a", "labels": labels}, "data": data}

    def answer(_method, url, _body):
        listed = {"items": list(secrets.values())[::-1], "metadata": {}}
        return 200, secrets.get(url.rpartition("/")[2], listed)

    return history.History(Client(api.call(answer)), CHART.release), secrets


@pytest.mark.parametrize(
    ("revisions", "holds", "good"),
    [
        ([], False, None),
        ([("deployed", 1, "x")], True, 1),
        ([("failed", 1, "x")], False, None),
        ([("deployed", 1, "x"), ("pending-upgrade", 2, "y")], False, 1),
        ([("superseded", 1, "x"), ("failed", 2, "y"), ("deployed", 1, "x")], True, 3),
        # Somebody's own upgrade inherits the labels.
        ([("superseded", 1, "x"), ("deployed", 1, "y")], False, 2),
        # A failed rollback supersedes the failed upgrade.
        ([("deployed", 1, "x"), ("superseded", 2, "y"), ("failed", 1, "x")], False, 1),
        ([("superseded", 1, "x"), ("uninstalled", 2, "x")], False, None),
    ],
)
def test_a_history_says_what_is_deployed_and_what_last_worked(api, revisions, holds, good):
    past, _secrets = stored(api, *revisions)
    assert (past.holds(CHART), past.good and past.good.number) == (holds, good)


def test_a_damaged_revision_is_named(api):
    past, secrets = stored(api, ("deployed", 1, "x"))
    secrets["v1"]["data"]["release"] = secrets["v1"]["data"]["release"][:40]
    with pytest.raises(SlipwayError, match="Secret a/v1, a revision of the Helm release a/shop, is damaged"):
        past.holds(CHART)


@pytest.mark.parametrize(
    ("status", "has_charts", "warns"), [(403, False, False), (403, True, True), (500, False, True)]
)
def test_manifests_do_without_a_list_of_secrets(api, status, has_charts, warns):
    changes = Changes(False)
    assert releases_of(Client(api.call((status, {"message": "no"}))), changes, "addons", has_charts) == []
    assert (bool(changes.warnings), len(api.requests)) == (warns, 1)


def test_a_manifest_is_read_as_helm_reads_it():
    text = "---\n# Source: a\n---\nbase: &b {x: 1}\nm: {<<: *b, 9000: 12:30, d: 2026-01-01, e: =, t: y, q: 'y', e: 0o7}"
    assert contents.parse(text)[0]["m"] == {"x": 1, "9000": "12:30", "d": "2026-01-01", "e": 7, "t": True, "q": "y"}
    with pytest.raises(SlipwayError) as raised:
        contents.parse("a: [hunter")
    assert "hunter" not in str(raised.value)


def test_json_for_helm_survives_a_yaml_reader():
    value = {"a": "\U0001f6a2 \x7f \x85 \u2028 \ufeff\n---\n"}
    assert yaml.safe_load(contents.as_yaml(value)) == value
    assert contents.parse(contents.as_manifest([value, value])) == [value, value]


def test_helms_logs_are_no_part_of_its_reason():
    said = 'level=WARN msg="upgrade failed" error=x\nError: UPGRADE FAILED: one\ntwo\n'
    assert reason(said) == "UPGRADE FAILED: one two"
    assert str(Release("a", "shop")) == "the Helm release a/shop"


KEY = "-----BEGIN PRIVATE KEY-----\nMIIBVQIBADANBgkq\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("values", "shown", "secret"),
    [
        ({"db": {"password": "hunter2"}}, "url=db://u:hunter2@db", "hunter2"),
        ({"adminToken": "hunter2"}, base64.b64encode(b"hunter2").decode(), "aHVudGVy"),
        ({"secrets": {"mail": 123456}}, 123456, "123456"),
        ({"password": "abc"}, "abc", "abc"),
        ({"password": 'a"b\\c'}, json.dumps({"p": 'a"b\\c'}), "b\\\\"),
        ({"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}, "hunter2", "hunter2"),
        ({"tls": {"key": KEY}}, "key: |\n  " + KEY.replace("\n", "\n  "), "MIIB"),
        ({"url": "db://u:hunter2@db"}, "db://u:hunter2@db", "hunter2"),
    ],
)
def test_a_secret_value_is_hidden_in_any_form(values, shown, secret):
    assert secret not in json.dumps(Secrecy(values, (), ()).body({"data": [shown]}))


def test_what_only_names_a_secret_is_shown():
    values = {
        "existingSecret": "login",
        "secretName": "shop-tls",
        "tokenEnabled": True,
        "tolerations": [{"key": "gpu1"}],
    }
    assert Secrecy(values, (), ()).body(values) == values


def test_a_former_secret_is_hidden_too():
    secrecy = Secrecy({"login": "new-one", "tag": "v2.0"}, ["new-one"], [["login"]])
    made = {"kind": "Secret", "data": {"made": base64.b64encode(b"at-random").decode()}}
    secrecy.add_former({"login": "old-one", "gone": "who-knows", "tag": "v1.0"}, [made])
    assert secrecy.text("old-one who-knows at-random v1.0") == "(hidden) (hidden) (hidden) v1.0"
    assert secrecy.body({"a": "new-one v2.0"}, is_update=True) == {"a": "(hidden, changed) v2.0"}


def test_pieces_go_side_by_side_and_after_those_that_they_follow():
    both, done = threading.Barrier(2, timeout=30), []

    def meet():
        both.wait()
        done.append("early")

    graph.run(
        {"c": Piece("c", "ab", lambda: done.append("late")), "a": Piece("a", (), meet), "b": Piece("b", (), meet)}
    )
    assert done == ["early", "early", "late"]


def test_all_failures_are_named_and_a_missed_deadline_stays_one():
    def failing(error):
        def do():
            raise error

        return do

    done = []
    pieces = {
        "a": Piece("first", (), failing(SlipwayError("no"))),
        "b": Piece("second", (), failing(DeadlineExceeded("late"))),
        "c": Piece("third", "a", lambda: done.append("c")),
        "d": Piece("fourth", (), lambda: done.append("d")),
    }
    with pytest.raises(DeadlineExceeded) as raised:
        graph.run(pieces)
    assert str(raised.value) == "first: no\nsecond: late\nNot started, for lack of what they follow: third."
    assert done == ["d"]
    with pytest.raises(KeyError):
        graph.run({"a": Piece("a", (), failing(KeyError()))})
