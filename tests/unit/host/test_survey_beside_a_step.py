"""A survey may meet the last step of a killed run."""

import contextlib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import survey


def survey_while(monkeypatch, vanishing):
    def look(_call):
        if vanishing:
            raise FileNotFoundError(vanishing.pop())
        return {"survey": "whole"}

    monkeypatch.setattr(survey, "_survey", look)
    monkeypatch.setattr(survey, "REPEAT_SECONDS", 0)
    monkeypatch.setattr(survey.lock, "between_renewals", lambda *_args, **_options: contextlib.nullcontext())
    return survey.survey(Call({}, False, False, Deadline(5)))


def test_it_looks_again_if_a_file_goes_under_its_eyes(monkeypatch):
    assert survey_while(monkeypatch, ["a.py", "b.py"]) == {"survey": "whole"}


def test_what_is_always_missing_is_still_told(monkeypatch):
    with pytest.raises(FileNotFoundError, match="lasting"):
        survey_while(monkeypatch, ["lasting"] * 99)
