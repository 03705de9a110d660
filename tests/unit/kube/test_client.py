from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.errors import DeadlineExceeded, SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.kube.nodes.tokens import still_serves, token_secret
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.apply import reconcile_set


def test_passing_trouble_is_retried(api):
    assert Client(api.call((429, {}), (503, {}), (200, {"ok": 1}))).get("/x", "reading") == {"ok": 1}


def test_the_deadline_names_the_last_obstacle(api):
    client = Client(api.call((500, {"message": "failed calling webhook"})))
    client.deadline = Deadline(0.5)
    with pytest.raises(DeadlineExceeded, match="while applying x: failed calling webhook"):
        client.apply("/x", {}, "m", "applying x")


def test_a_schema_error_is_final_and_quotes_no_secret(api):
    client = Client(api.call((500, {"message": "failed to create typed patch object: got hunter2"})))
    with pytest.raises(SlipwayError, match="withheld") as caught:
        client.apply("/api/v1/namespaces/a/secrets/x", {}, "m", "applying x")
    assert "hunter2" not in str(caught.value)
    assert len(api.requests) == 1


def test_proxy_variables_are_ignored(api, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{api.server_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    Client(api.call((200, {}))).get("/x", "reading")
    # A proxy is asked for the whole URL.
    assert api.requests == [("GET", "/x", None)]


def test_lists_are_read_page_by_page(api):
    pages = (200, {"items": [1], "metadata": {"continue": "next"}}), (200, {"items": [2], "metadata": {}})
    assert list(Client(api.call(*pages)).items("/x", "listing")) == [1, 2]
    assert "continue=next" in api.requests[1][1]


def test_a_conflict_makes_the_patch_anew(api):
    old, new = ({"metadata": {"resourceVersion": version}} for version in "12")
    client = Client(api.call((409, {}), (200, new), (200, new)))
    client.amend("/x", old, lambda live: {"saw": live["metadata"]["resourceVersion"]}, "amending")
    assert api.requests[-1][2] == {"saw": "2", **new}


def test_check_mode_deletes_nothing(api):
    Client(api.call((200, {}), check_mode=True)).delete("/x", {"metadata": {"uid": "1"}}, "deleting")
    assert api.requests[0][2]["dryRun"] == ["All"]


def test_an_empty_set_without_a_record_is_one_request(api):
    assert reconcile_set(api.call((404, {})), "addons", [])["changed"] is False
    assert len(api.requests) == 1


def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("token: hunter2: [")
    with pytest.raises(SlipwayError, match="malformed") as caught:
        Client(Call({"kubeconfig": str(tmp_path / "config")}, False, False, Deadline(5)))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("secret", "left", "serves"), [("a", 1000, True), ("a", 800, False), ("b", 1000, False)])
def test_a_token_is_renewed_when_half_spent_or_different(secret, left, serves):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    live = token_secret("abcdef", secret, now + timedelta(seconds=left))
    assert still_serves(live, token_secret("abcdef", "a", now), now, 1800) is serves
