"""Two clusters with one name share an output folder."""

import contextlib
import socketserver
import ssl
import threading
from datetime import UTC, datetime

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import output_folder
from ansible_collections.slipway.k8s.plugins.plugin_utils.pki import admin, certificates

NOW = datetime.now(UTC)
(FIRST, FIRST_KEY), (SECOND, _) = (certificates.new_ca("kubernetes", NOW) for _ in range(2))


def write(folder, ca, url):
    admin.save(folder / "admin.conf", admin.kubeconfig("slipway", [["a", url]], admin.Login(ca, ca, ca)))


@pytest.fixture
def url(tmp_path):
    """Of a server of the first cluster."""
    leaf = certificates.Leaf("api", "ca", "api", usages=("server",), names=("127.0.0.1",))
    (tmp_path / "server.pem").write_text("".join(certificates.issue(leaf, FIRST, FIRST_KEY, NOW)))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")

    def greet(connection, *_others):
        with contextlib.suppress(OSError):
            context.wrap_socket(connection, server_side=True).close()

    with socketserver.TCPServer(("127.0.0.1", 0), greet) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_living_cluster_keeps_its_folder_also_through_a_rotation(tmp_path, url):
    write(tmp_path, FIRST, url)
    chosen = [
        output_folder.choose(tmp_path, admin.Target([url], own), "2001:db8::1")
        for own in (FIRST, SECOND + FIRST, SECOND, "")
    ]
    assert chosen == [tmp_path] * 2 + [tmp_path / "cluster-2001_db8__1"] * 2


def test_a_cluster_with_the_same_ca_is_another_all_the_same(tmp_path, url):
    write(tmp_path, FIRST, url)
    assert (
        output_folder.choose(tmp_path, admin.Target(["https://192.0.2.1:6443"], FIRST), "b") == tmp_path / "cluster-b"
    )


def test_a_cluster_that_is_built_again_gets_the_usual_folder(tmp_path, url):
    write(tmp_path, SECOND, url)
    assert output_folder.choose(tmp_path, admin.Target([url], FIRST), "a") == tmp_path


def test_the_second_cluster_stays_in_its_folder_while_the_first_is_away(tmp_path, url):
    write(tmp_path, SECOND, url)
    write(tmp_path / "cluster-a", FIRST, url)
    assert output_folder.choose(tmp_path, admin.Target([url], FIRST), "b") == tmp_path / "cluster-a"


def test_a_file_is_kept_only_if_other_hosts_had_it_written(tmp_path):
    status = tmp_path / "status.json"
    for addresses in (["a"], ["a", "b"]):
        assert output_folder.keep_if_anothers(status, addresses) is None
        status.write_text("first")
    told = output_folder.keep_if_anothers(status, ["c"])
    (kept,) = tmp_path.glob("status-*.json")
    assert kept.name in told and kept.read_text() == "first"
    for addresses in (["a"], ["c"]) * 3:
        output_folder.keep_if_anothers(status, addresses)
    assert len(list(tmp_path.glob("status-*.json"))) == 3
