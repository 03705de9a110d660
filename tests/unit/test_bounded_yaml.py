"""What manifests, eggo's files and a fleet's files have in common, with libyaml and without."""

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils import bounded_yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.fleet.sources import documents
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo import document
from ansible_collections.slipway.k8s.plugins.plugin_utils.manifest_text import parse

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]
READERS = {
    "manifest": lambda path: parse(path.read_bytes())[0][1],
    "eggo": document.load,
    "variables": documents.read_variables,
}


@pytest.fixture(autouse=True, params=["CSafeLoader", "SafeLoader"])
def loader(request, monkeypatch):
    if not hasattr(yaml, request.param):
        pytest.skip("this PyYAML has no libyaml")
    monkeypatch.setattr(bounded_yaml, "LOADER", getattr(yaml, request.param))


@pytest.fixture(params=READERS)
def read(request, tmp_path):
    def read(content):
        (tmp_path / "file.yml").write_bytes(content)
        return READERS[request.param](tmp_path / "file.yml")

    return read


def joined(encoding, *files):
    return b"".join(f"\ufeff{text}".encode(encoding) for text in files)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "files",
    [
        ("---\na: x\n", "---\nb: z\nc: z\n"),
        ("a: x\r\n---\r\n", "b: z\r\nc: z\r\n"),
        ("a: x\n", "# The second\n---\nb: z\nc: z\n"),
        ('{"a": "x"}\n', '{"b": "z", "c": "z"}\n'),
    ],
)
def test_two_concatenated_manifests_with_marks(files, encoding):
    assert [value for _line, value in parse(joined(encoding, *files))] == [{"a": "x"}, {"b": "z", "c": "z"}]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_mark_at_a_seam_is_no_indent_and_no_part_of_a_key(read, encoding):
    assert read(joined(encoding, "a:\n", "b: x\nc: z\n")) == {"a": None, "b": "x", "c": "z"}


def test_line_ends_that_were_converted_twice_add_no_lines(read):
    assert read(b"a: |\r\r\n  x\r\r\n  z\r\r\n") == {"a": "x\nz\n"}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"hunter2\xe9", "this is not UTF-8"),
        (b"hunter2\x1b", r"U\+001B"),
        (b"!hunter2 x", "tag"),
        (b"*hunter2", "alias"),
        (b"@hunter2", "syntax|not valid YAML"),
    ],
)
def test_a_refusal_gives_the_line_and_not_the_secret(read, value, cause):
    with pytest.raises(SlipwayError, match=f"line 2.*({cause})") as refusal:
        read(b"user: a\npassword: " + value + b"\n")
    assert "hunter2" not in str(refusal.value)
