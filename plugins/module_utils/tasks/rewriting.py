"""Rewriting what an old key has encrypted, on a control-plane host, which reaches both the API and etcd."""

from __future__ import annotations

from typing import Any

from ..entry import Call
from ..kube.api.local import LocalClient
from ..kube.storage.rewriter import Rewriter
from ..kube.storage.values import Store


def rewrite(call: Call) -> dict[str, Any]:
    params = call.params
    stores = [Store(endpoints, params["credentials"], params["root"], call.deadline) for endpoints in params["stores"]]
    return Rewriter(LocalClient(call), stores, params["rules"], params["compacts"]).run()
