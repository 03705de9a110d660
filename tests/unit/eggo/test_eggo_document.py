import codecs
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.importing.eggo import document

SAMPLE = Path(__file__).with_name("deploy.yaml")


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "deploy.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return document.load(path)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("port: 22\n", 'port: "22"\n'),
        lambda text: text.replace('"0123"', "0123"),
        lambda text: text + "---\n",
    ],
    ids=["bom", "crlf", "utf-16", "quoted-ports", "numeric-password", "empty-document"],
)
def test_files_as_people_save_them_read_like_the_clean_one(load, saved):
    assert load(saved(SAMPLE.read_text())) == document.load(SAMPLE)


@pytest.mark.parametrize("written", ["007", "1.10", "0x1F", "1e3", "yes", "12:30", "2024-01-01", "1_000", "="])
def test_scalars_stay_as_written(load, written):
    assert load(f"password: {written}") == {"password": written}


def test_only_an_unquoted_null_is_unset(load):
    assert load("a:\nb: ~\nc: null\nd: 'null'\ne: !!str null") == {
        "a": None,
        "b": None,
        "c": None,
        "d": "null",
        "e": "null",
    }


def test_aliases_and_merges_work(load):
    found = load("a: &a {port: 22, arch: arm64}\nb: &b {port: 23}\nc: {arch: amd64, <<: [*a, *b]}\nd: *b")
    assert (found["c"], found["d"]) == ({"port": "22", "arch": "amd64"}, {"port": "23"})


def laughs(first, template):
    return f"k0: &k0 {first}\n" + "".join(f"k{n + 1}: &k{n + 1} {template.replace('X', f'*k{n}')}\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: " + "x" * (1 << 20), "over 1 MiB"),
        (laughs("[x]", "[X, X, X]"), "aliases expand"),
        (laughs("{a: b}", "{<<: [X, X, X]}"), "aliases expand"),
        ("a: &a " + "x" * 100_000 + "\nb: [" + "*a, " * 100 + "]", "aliases expand"),
        ("a: &a [*a]", "line 1: an alias has no complete anchor"),
        ("a: " + "[" * 500 + "]" * 500, "nested more than"),
        ("a: 1\na: 2", "line 2: a key is repeated"),
        ("a: [b]\na: [b]", "line 2: a key is repeated"),
        ("a: [" + "b," * 200_000 + "]", "values and aliases expand"),
        ("a: 1\n---\na: 2", "one YAML map"),
        ("", "one YAML map"),
        ("- a", "one YAML map"),
        ("a: {<<: b}", "only maps"),
        ("masters: // the hosts\n- name: a", "Comments start with #"),
        ("a:\n\tb: c", "line 2, column 1.*with spaces"),
        ("a: b\nc:\u00a0d\ne: f", "no-break spaces"),
        ("a: b\nc: é".encode("latin-1"), "line 2: this is not UTF-8"),
        ("a: \x00", "control character"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_refusals_name_the_cause(load, content, message):
    with pytest.raises(SlipwayError, match=message):
        load(content)


@pytest.mark.parametrize("written", ["*hunter2", "!hunter2", "@hunter2", "{{hunter2}}", "hunter2: x", "'hunter2"])
def test_a_password_that_breaks_the_syntax_is_not_shown(load, written):
    with pytest.raises(SlipwayError, match="in quotes") as refusal:
        load(f"cluster-id: a\npassword: {written}\n")
    assert "hunter2" not in str(refusal.value)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(SlipwayError, match="is not a file"):
        document.load(tmp_path)


def test_a_password_that_reads_as_an_anchor_is_not_lost(load):
    with pytest.raises(SlipwayError, match="this anchor has no value"):
        load("password: &Secret1\nusername: root")
