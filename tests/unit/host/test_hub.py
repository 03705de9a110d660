import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import layout
from ansible_collections.slipway.k8s.plugins.module_utils.host.services import hub


@pytest.mark.parametrize(("copy", "is_old"), [(None, False), ("today's", False), ("yesterday's", True), ("", True)])
def test_only_a_missing_or_equal_copy_of_the_ca_is_current(tmp_path, monkeypatch, copy, is_old):
    monkeypatch.setattr(layout, "CA", str(tmp_path / "ca.crt"))
    monkeypatch.setattr(hub, "OWN_CA", str(tmp_path / "copy.crt"))
    (tmp_path / "ca.crt").write_text("today's\n")
    if copy is not None:
        (tmp_path / "copy.crt").write_text(copy)
    assert hub.has_old_ca() == is_old
