"""For `recover`, a ready API server shows a quorum only if it stays ready."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.tasks.etcd import etcd_survey


@pytest.mark.parametrize(("answers", "is_witness"), [([None, None], True), ([None, "etcd"], False), (["etcd"], False)])
def test_the_answer_of_the_moment_after_the_loss_is_not_believed(monkeypatch, answers, is_witness):
    monkeypatch.setattr(etcd_survey, "READINESS_LAG_SECONDS", 0)
    monkeypatch.setattr(etcd_survey.kubelet, "api_server", lambda: "https://127.0.0.1:6444")
    monkeypatch.setattr(etcd_survey.Http, "problem", lambda _probe: answers.pop(0))
    assert etcd_survey._reaches_api() is is_witness and not answers
