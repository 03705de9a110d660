"""Which bindings are kept, and which group goes into a certificate."""

from urllib.parse import unquote

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.kube import grants
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.changes import Changes
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.client import Client
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import granting

ROLES = {"clusterroles": ["view", "edit", "both"], "roles": ["own", "both"]}


@pytest.fixture
def held():
    """The server's bindings, by their paths."""
    return {}


@pytest.fixture
def client(api, held):
    def answer(method, url, body):
        path = unquote(url.partition("?")[0])
        last = path.rpartition("/")[2]
        if path.startswith("/api/v1/namespaces/"):
            return (200, {"metadata": {}}) if last == "shop" else (404, {})
        if method == "POST":
            body["metadata"]["uid"] = "1"
            return (201, body) if held.setdefault(f"{path}/{body['metadata']['name']}", body) is body else (409, {})
        if last in ROLES:
            return 200, {"metadata": {}, "items": [{"metadata": {"name": name}} for name in ROLES[last]]}
        if last.endswith("rolebindings"):
            return 200, {"metadata": {}, "items": [each for place, each in held.items() if f"/{last}/" in place]}
        if path not in held:
            return 404, {}
        if method == "PATCH":
            held[path]["metadata"].update(body["metadata"])
        return 200, held.pop(path) if method == "DELETE" else held[path]

    return Client(api.call(answer))


def grant(client, role, namespace="", user="alice", seconds=3600):
    return grants.grant_user(client, Changes(False), user, role, namespace, seconds)


def admins(client):
    return grants.admin_group(client, Changes(False))


def test_the_administrators_group_lasts_as_long_as_its_binding(client, held):
    first = admins(client)
    assert admins(client) == first
    grants.end_admins(client, Changes(False))
    assert admins(client) != first
    assert len(held) == 1


def test_only_the_same_role_in_the_same_place_keeps_its_group(client, held):
    first = grant(client, "edit")
    assert grant(client, "ClusterRole/edit") == first
    later = [grant(client, "edit", "shop"), grant(client, "own", "shop"), grant(client, "edit")]
    assert len({first, *later}) == 4
    assert len(held) == 1
    assert grant(client, "none") == "" and not held


@pytest.mark.parametrize("group", ["system:masters", "slipway:admins:" + "0" * 16, "slipway:user:bob:" + "0" * 16])
def test_a_group_that_was_edited_into_a_binding_is_never_signed(client, held, group):
    grant(client, "edit", "shop")
    (binding,) = held.values()
    binding["subjects"][0]["name"] = group
    assert grant(client, "edit", "shop").startswith("slipway:user:alice:")
    assert group not in str(held)


def test_a_binding_goes_only_when_its_longest_lived_file_has_expired(client, held):
    grant(client, "view", user="carol")
    grant(client, "view", user="carol", seconds=-10)
    grant(client, "view", user="bob", seconds=-10)
    grant(client, "view")
    assert sorted(path.rpartition(":")[2] for path in held) == ["alice", "carol"]
    admins(client)
    grants.end_users(client, changes := Changes(False))
    assert sorted(warning.split()[0] for warning in changes.warnings) == ["alice", "carol"]
    assert len(held) == 1


def test_a_webhook_that_is_down_holds_up_only_the_last_try_of_a_restore(api, monkeypatch):
    live = {"apiVersion": "v1", "kind": "ClusterRoleBinding", "metadata": {"name": grants.ADMINS, "uid": "1"}}

    def answer(method, _url, _body):
        return (200, live) if method == "GET" else (500, {"message": 'failed calling webhook "policy.example"'})

    monkeypatch.setattr(granting, "LocalClient", Client)
    monkeypatch.setattr(granting, "exactly", str)
    result = granting.grant_admins(api.call(answer, anew=True, last_try=False))
    assert "policy.example" in result["refusal"] and not (result["group"] or result["works"])
    with pytest.raises(SlipwayError, match=r"may be back.*policy.example"):
        granting.grant_admins(api.call(answer, seconds=0.5, anew=True, last_try=True))


def test_a_restore_says_that_access_is_back_if_a_policy_forbids_ending_it(api, client, held, monkeypatch):
    admins(client)
    (binding,) = held.values()
    denial = {"message": "ValidatingAdmissionPolicy 'keep' denied request"}
    monkeypatch.setattr(granting, "LocalClient", Client)
    call = api.call(
        lambda method, *_: (422, denial) if method == "DELETE" else (200, binding), anew=True, last_try=True
    )
    with pytest.raises(SlipwayError, match=r"may be back.*yourself.*'keep' denied"):
        granting.grant_admins(call)


@pytest.mark.parametrize(
    ("role", "namespace", "saying"),
    [
        ("veiw", "shp", "shp, which does not exist.*The nearest is view"),
        ("own", "", "no such ClusterRole"),
        ("both", "shop", "Write ClusterRole/both or Role/both"),
        ("", "", "alice has the role edit in the whole cluster"),
    ],
)
def test_a_refusal_leaves_the_earlier_role(client, held, role, namespace, saying):
    group = grant(client, "edit")
    with pytest.raises(SlipwayError, match=saying):
        grant(client, role, namespace)
    assert group in str(held)
