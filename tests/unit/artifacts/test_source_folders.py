"""A folder of upstream's source, from a mirror's folder."""

import io
import subprocess
import tarfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import source_folders
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.source_folders import Source, digest_of, packed
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Store

FILES = {"Chart.yaml": b"name: shop\n", "templates/a.yaml": b"a\n", "templates-b": b"", ".helmignore": b"x\n"}
SOURCE = Source("makers/shop", "v1.0.0", "charts/shop", digest_of(FILES))


def repository(files):
    others = {"README.md": b"hello", "charts/shopping/Chart.yaml": b"name: shopping\n"}
    return packed({**others, **{f"charts/shop/{name}": text for name, text in files.items()}}, "shop-1.0.0")


@pytest.fixture
def fetch(tmp_path):
    def run(content, cache="cache"):
        """The folder, and the archive for a bundle."""
        published = tmp_path / "mirror" / SOURCE.location
        published.parent.mkdir(parents=True, exist_ok=True)
        published.unlink(missing_ok=True)
        if content is not None:
            published.write_bytes(content)
        folder = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        return folder, source_folders.fetch(Store(tmp_path / cache, folder=tmp_path / "mirror"), SOURCE, folder)

    return run


def held(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_folder_is_taken_and_the_documented_command_gives_its_digest(fetch):
    folder, _archive = fetch(repository(FILES))
    assert held(folder) == FILES
    command = "find . -type f | LC_ALL=C sort | xargs sha256sum | sha256sum"
    assert subprocess.check_output(["sh", "-c", command], cwd=folder, text=True).split()[0] == SOURCE.sha256


def test_the_archive_for_a_bundle_stands_in_for_upstreams(fetch):
    _folder, archive = fetch(repository(FILES))
    assert held(fetch(archive.read_bytes(), "another cache")[0]) == FILES


def test_it_is_downloaded_once_and_again_if_the_cache_is_damaged(fetch, tmp_path):
    fetch(repository(FILES))
    assert held(fetch(None)[0]) == FILES
    (kept,) = tmp_path.glob("cache/*/content")
    kept.write_bytes(b"damaged")
    with pytest.raises(SlipwayError, match=r"v1\.0\.0\.tar\.gz cannot be read"):
        fetch(None)
    assert held(fetch(repository(FILES))[0]) == FILES


@pytest.mark.parametrize(
    "files", [{**FILES, "Chart.yaml": b"name: other\n"}, {**FILES, "more": b""}, {**FILES, "../../up": b""}, {}]
)
def test_other_content_is_refused_and_nothing_is_written(fetch, tmp_path, files):
    with pytest.raises(SlipwayError, match=f"has the wrong content.*{SOURCE.sha256}"):
        fetch(repository(files))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["v1.0.0.tar.gz"]


def test_a_link_is_not_made(fetch):
    content = io.BytesIO()
    with (
        tarfile.open(fileobj=content, mode="w:gz") as archive,
        tarfile.open(fileobj=io.BytesIO(repository(FILES))) as own,
    ):
        link = tarfile.TarInfo("shop-1.0.0/charts/shop/link")
        link.type, link.linkname = tarfile.SYMTYPE, "Chart.yaml"
        archive.addfile(link)
        for member in own:
            archive.addfile(member, own.extractfile(member))
    assert held(fetch(content.getvalue())[0]) == FILES


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", repository(FILES)[:120]])
def test_what_is_no_whole_archive_is_named(fetch, content):
    with pytest.raises(SlipwayError, match="is truncated or damaged"):
        fetch(content)
