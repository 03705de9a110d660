import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils.host.system import mounts


@pytest.fixture
def table(monkeypatch):
    points = ["/"]
    monkeypatch.setattr(mounts, "mounted", lambda: points)
    return points


@pytest.fixture
def kubelet(tmp_path):
    folder = tmp_path / "kubelet"
    (folder / "pods/volume").mkdir(parents=True)
    (folder / "pods/volume/data").write_text("precious")
    (folder / "config").write_text("ours")
    return folder


def test_the_kernels_escapes_are_undone():
    listing = "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 8:1 /src /mnt/a\\040b\\134040 rw shared:1 - ext4 /dev/sda rw\n"
    assert mounts.parse(listing) == ["/", "/mnt/a b\\040"]


@pytest.mark.parametrize("through_link", [False, True])
def test_nothing_is_deleted_while_something_is_mounted_inside(table, kubelet, tmp_path, through_link):
    table.append(str(kubelet / "pods/volume"))
    (tmp_path / "link").symlink_to(kubelet)
    with pytest.raises(SlipwayError, match="pods/volume is mounted inside"):
        mounts.remove_directory(str(tmp_path / "link" if through_link else kubelet))
    assert (kubelet / "pods/volume/data").exists()
    assert (kubelet / "config").exists()


def test_a_mount_on_a_name_that_is_kept_or_only_similar_is_no_obstacle(table, kubelet):
    table += [str(kubelet / "pods/volume"), f"{kubelet}/config-2"]
    mounts.empty_directory(str(kubelet), keep=["pods"])
    assert [each.name for each in kubelet.iterdir()] == ["pods"]


def test_a_mount_point_is_emptied_and_stays(table, kubelet):
    table.append(str(kubelet))
    mounts.remove_directory(str(kubelet))
    assert list(kubelet.iterdir()) == []


def test_links_inside_are_not_followed_and_a_second_removal_is_harmless(table, kubelet, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").touch()
    for link in ("link", "pods/link"):
        (kubelet / link).symlink_to(tmp_path / "outside")
    mounts.remove_directory(str(kubelet))
    mounts.remove_directory(str(kubelet))
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["file", "outside"]
