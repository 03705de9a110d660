"""Asking a real HTTPS server whether it is the OIDC issuer that it is said to be."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import issuers
from harness import oidc


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with oidc.Issuer(tmp_path_factory.mktemp("sso")).on_loopback() as running:
        yield running


def listed(issuer, **changes):
    return issuers.listed({"jwt": [issuer.entry(**{key: text.format(issuer.url) for key, text in changes.items()})]})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"certificateAuthority": ""}, "certificate verify failed"),
        ({"url": "{}/"}, "it calls itself"),
        ({"url": "{}/realms/none"}, "Not Found"),
        ({"discoveryURL": "{}/keys"}, "is no discovery document"),
    ],
)
def test_a_wrong_entry_fails_where_the_running_one_works(issuer, changes, cause):
    found = issuers.survey(listed(issuer, **changes), listed(issuer))
    assert found["running"] == {issuer.url: ""}
    (fault,) = found["wanted"].values()
    assert cause in fault


def test_nothing_is_asked_of_an_issuer_that_is_not_wanted_or_is_behind_a_tunnel(issuer):
    assert issuers.survey(listed(issuer, egressSelectorType="cluster"), listed(issuer)) == {}
