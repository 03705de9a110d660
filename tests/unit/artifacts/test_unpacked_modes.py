"""What comes out of an archive is no more readable than what went in."""

import tarfile

from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.unpacking import unpack
from unit.archives import tar


def test_private_files_and_folders_stay_private(tmp_path):
    members = {
        "./key": {"mode": 0o600},
        "tool": {"mode": 0o750},
        "open/link": {"type": tarfile.SYMTYPE, "linkname": "../key", "mode": 0o777},
        "closed": {"type": tarfile.DIRTYPE, "mode": 0o700},
    }
    (tmp_path / "archive").write_bytes(tar(members))
    unpack(tmp_path / "archive", tmp_path / "out")
    modes = [(tmp_path / "out" / name).stat().st_mode & 0o777 for name in (*members, "open")]
    assert modes == [0o600, 0o750, 0o600, 0o700, 0o755]
