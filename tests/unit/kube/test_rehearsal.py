"""Which refusals of a dry run the set's own earlier changes explain."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.objects import Ref
from ansible_collections.slipway.k8s.plugins.module_utils.kube.api.refusals import ApiError, refusal
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.applier import is_immutable
from ansible_collections.slipway.k8s.plugins.module_utils.kube.sets.rehearsal import is_premature

WEB = Ref("", "Pod", "shop", "web", "v1")


@pytest.mark.parametrize(
    ("status", "cause", "kind", "name"),
    [
        (404, 'namespaces "shop" not found', "Namespace", "shop"),
        (403, 'pods "web" is forbidden: serviceaccount "web" not found', "ServiceAccount", "web"),
        (403, 'pods "web" is forbidden: no PriorityClass with name high was found', "PriorityClass", "high"),
        (403, 'pods "web" is forbidden: exceeded quota: all', "ResourceQuota", "all"),
        (400, 'admission webhook "a.test" denied the request: secret shop/login does not exist', "Secret", "login"),
    ],
)
def test_a_refusal_waits_only_if_the_set_brings_what_is_missing(status, cause, kind, name):
    error = ApiError("applying", status, cause)
    assert is_premature(WEB, error, [Ref("", kind, "" if kind == "Namespace" else "shop", name, "v1")])
    assert not is_premature(WEB, error, [Ref("", "ConfigMap", "shop", "other", "v1")])


@pytest.mark.parametrize(
    "cause", ['admission webhook "a.test" denied the request: label team not found on web', 'Pod "web" is invalid']
)
def test_a_namesake_explains_nothing(cause):
    assert not is_premature(WEB, ApiError("applying", 400, cause), [Ref("", "Service", "shop", "web", "v1")])


def test_the_reason_outlasts_a_long_quotation():
    causes = [{"message": f"Invalid value: {'x' * 5000}: {reason}"} for reason in ("field is immutable", "too long")]
    answer = {"message": ", ".join(each["message"] for each in causes), "details": {"causes": causes}}
    assert is_immutable(refusal("applying", 422, json.dumps(answer).encode(), about_secret=False, dry_run=True))
