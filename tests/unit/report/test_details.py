import base64

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.details import LONG_TEXT, details_of
from ansible_collections.slipway.k8s.plugins.plugin_utils.report.text import clean
from unit.report.samples import TOKEN

BEGIN, END = (f"-----{edge} EC PRIVATE KEY-----" for edge in ("BEGIN", "END"))
KEY = f"{BEGIN}\nMHcCAQEE\n{END}"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (f"a\n{KEY}\nb\n{KEY}\nc", "a\n[masked]\nb\n[masked]\nc"),
        (f"a\n{BEGIN}\nMHcCAQEE", "a\n[masked]"),
        (f"cCAQEE\n{END}\nb", "[masked]\nb"),
        (f"client-key-data: {base64.b64encode(KEY.encode()).decode()}\nname: x", "client-key-data: [masked]\nname: x"),
        (base64.encodebytes(KEY.encode() * 3).decode(), "[masked]"),
        (f"--token={TOKEN}.", "--token=[masked]."),
        (f"{TOKEN[:7]}\x1b[1m{TOKEN[7:]}", "[masked]"),
        ("Bearer eyJhbGci.eyJzdWIi.c2ln ok", "Bearer [masked] ok"),
        ("node01.example.org is fine", "node01.example.org is fine"),
        ("\x1b[31mred\x1b[0m\x1b]0;title\x07\x00\x9b\u202e\udc80\r\nnext\tcell", "red\nnext\tcell"),
        (["one", {"two": [TOKEN]}], "one\ntwo: [masked]"),
    ],
)
def test_clean(given, expected):
    assert clean(given, 1000) == expected


def test_long_text_keeps_both_ends_and_no_part_of_a_secret():
    assert (
        clean(f"first {TOKEN} {'x' * 1000} last", 28)
        == "first [masked] [... 992 characters left out ...] xxxxxxxxx last"
    )


def test_only_allowed_fields_are_kept():
    result = {"msg": "no", "rc": 2, "stderr": "why", "stdout": "x", "cmd": "x", "diff": {}, "changes": [{"key": "x"}]}
    assert details_of(result, failed=True) == {"msg": "no", "rc": 2, "stderr": "why"}
    assert details_of(result, failed=False) == {"msg": "no"}


def test_a_loop_tells_of_its_failed_items_and_gathers_the_rest():
    items = [
        {"ansible_loop_var": "item", "item": "private", "msg": "fine", "ignored_errors": ["busy"]},
        {"ansible_loop_var": "item", "failed": True, "msg": "broke", "changes": ["wrote"]},
    ]
    details = details_of({"msg": "One or more items failed", "results": items}, failed=True)
    assert details == {"msg": "broke", "changes": ["wrote"], "ignored_errors": ["busy"]}


def test_one_hidden_item_hides_the_loop():
    items = [{"ansible_loop_var": "item", "msg": "open"}, {"censored": "..."}]
    assert details_of({"results": items}, failed=False) == {"hidden": True}


def test_sizes_are_bounded():
    hook = {"script": "a.sh", "output": "x" * 10**6, "seconds": float("nan"), "environment": "x"}
    details = details_of({"changes": ["c"] * 1000, "hooks": [hook]}, failed=False)
    assert details["changes"][100:] == ["and 900 more"]
    (kept,) = details["hooks"]
    assert len(kept.pop("output")) < LONG_TEXT + 100
    assert kept == {"script": "a.sh", "type": "", "rc": None, "timed_out": False, "seconds": None}
