import base64
import json
import time

from ansible_collections.slipway.k8s.plugins.module_utils.tasks.pod_tokens import holders


def put(pods, name, key, bound_to="", seconds=3600):
    bound = {"namespace": "shop", "pod": {"name": name, "uid": f"uid-{bound_to or name}"}}
    parts = ({"kid": key}, {"exp": time.time() + seconds, "kubernetes.io": bound})
    token = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    folder = pods / f"uid-{name}/volumes/kubernetes.io~projected/api/..2026_01_01/deeper"
    folder.mkdir(parents=True)
    (folder / "token").write_text(f"{token}.signature")
    (folder / "other").write_bytes(b"\xff.\x00")


def test_only_a_pods_own_living_token_of_an_old_key_counts(tmp_path):
    put(tmp_path, "stale", "old")
    put(tmp_path, "renewed", "new")
    put(tmp_path, "copied", "old", bound_to="another")
    put(tmp_path, "expired", "old", seconds=-1)
    assert holders(tmp_path, ["old"]) == ["shop/stale"]
