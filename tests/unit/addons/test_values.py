"""A chart's values, and what is hidden of them."""

import textwrap

import jinja2
import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons import chart_values
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources

PASSWORDS = [("default", VaultSecret(b"open"))]


def vaulted(text, passwords=PASSWORDS):
    return VaultLib(passwords).encrypt(text).decode()


@pytest.fixture
def read(tmp_path):
    def render(text, _variables):
        return jinja2.Template(text, undefined=jinja2.StrictUndefined).render(vault_pin="9137", size=2)

    def vaulted_in(text):
        return ["9137"] if "vault_pin" in text else []

    def values(*layers, files=None, texts=()):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        sources = Sources(tmp_path.joinpath, render, None, tmp_path, vaults=PASSWORDS, vaulted_in=vaulted_in)
        return chart_values.read(layers, sources, texts)

    return values


def test_a_later_layer_wins_and_only_maps_are_merged(read):
    files = {
        "a.yml": "a: {b: 1, c: [1]}\nd: 1\n---\ne: {f: 1}\n",
        "b.json": '{"a": {"c": [2]}, "d": null}',
        "c.yml": "# none",
    }
    assert read(*files, {"e": "text"}, files=files).merged == {"a": {"b": 1, "c": [2]}, "d": None, "e": "text"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(read, encoding):
    content = "name: é\r\nport: 22:22\r\nday: 2024-01-02\r\nswitch: on\r\n".encode(encoding)
    wanted = {"name": "é", "port": "22:22", "day": "2024-01-02", "switch": True}
    assert read("a.yml", files={"a.yml": content}).merged == read("a.j2", files={"a.j2": content}).merged == wanted


def test_only_a_j2_file_is_a_template(read):
    files = {"a.yml": "for_helm: '{{ .Release.Name }}'", "b.yml.j2": "size: {{ size }}\nurl: db://{{ vault_pin }}@db"}
    values = read(*files, files=files)
    assert values.merged == {"for_helm": "{{ .Release.Name }}", "size": 2, "url": "db://9137@db"}
    assert (values.secrets, values.secret_paths) == (("9137",), [["url"]])


def test_all_that_comes_from_a_vault_is_secret(read):
    inline = f"open: shown\nclosed: !vault |\n{textwrap.indent(vaulted('inner'), '  ')}"
    files = {"a.yml.j2": vaulted("db: {pin: 7, users: [{name: 'user{{ size }}'}]}"), "b.yml": inline}
    values = read(*files, {"mine": "a listed b", "size": 77}, files=files, texts=["listed", "unused"])
    assert values.merged["closed"] == "inner"
    assert values.secrets == ("inner", "listed", "user2")
    assert values.secret_paths == [["closed"], ["db", "pin"], ["db", "users"], ["mine"]]
    assert "inner" not in repr(values)


def test_a_key_may_tell_a_secret(read):
    values = read({"auth": {"rootPassword": "first", "existingSecret": "named", "token": "", "secretName": "other"}})
    assert (values.secrets, values.secret_paths) == (("first",), [["auth", "rootPassword"]])


def test_what_a_diff_hides_is_hidden_while_planning_too(read):
    given = {"secrets": {"db": "first"}, "env": [{"name": "DB_PASSWORD", "value": "second"}], "url": "db://a:third@db"}
    assert read(given).secrets == ("db://a:third@db", "first", "second")


def test_a_bare_letter_is_a_boolean_as_for_helm(read):
    merged = read("a.yml", files={"a.yml": "a: n\nb: Y\nc: 'n'\nn: 1"}).merged
    assert merged == {"a": False, "b": True, "c": "n", "n": 1}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("absent.yml", None, "there is no such file"),
        ("a.yml", "- hunter2", "line 1: values must be a map"),
        ("a.yml", "a: hunter2\na: other", "line 2: a key is repeated"),
        ("a.yml", "a: {{ hunter2 }}", "if this is a template, name it .j2"),
        ("a.yml", "a: !vault hunter2", "is not encrypted"),
        ("a.yml", b"a: hunter2\xe9", "UTF-8"),
        ("a.yml", vaulted("a: hunter2", [("default", VaultSecret(b"other"))]), "no vault password of this run"),
        ("a.j2", "a: {{ absent }}", "'absent' is undefined"),
        ("a.j2", "a: {{ [1].index('hunter2') }}", "the template fails"),
    ],
    ids=lambda each: str(each)[:16],
)
def test_a_faulty_file_is_named_and_not_quoted(read, tmp_path, name, content, words):
    with pytest.raises(SlipwayError) as caught:
        read(name, files=content and {name: content})
    assert str(caught.value).startswith(f"{tmp_path / name}: ")
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_secret_is_hidden_in_its_usual_forms():
    text = 'a"b\\c, "a\\"b\\\\c", YSJiXGM=, second line'
    assert (
        chart_values.hidden(text, ['a"b\\c', "first line\nsecond line", ""])
        == '(hidden), "(hidden)", (hidden), (hidden)'
    )
    assert chart_values.hidden(text, []) == text
