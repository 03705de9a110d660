"""Asking the API with what a host has, whether it has moved or not."""

from __future__ import annotations

import base64
import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from ... import layout
from ...agents.api import Api
from ...errors import SlipwayError
from ..system import files


@contextlib.contextmanager
def admin_pair() -> Iterator[tuple[str, str]]:
    """The paths of the certificate and the key in admin.conf. kubeadm's holds them, and they stay off the disk."""
    text = files.read_text(layout.ADMIN_KUBECONFIG)
    with contextlib.ExitStack() as stack:
        yield _path_of("client-certificate", text, stack), _path_of("client-key", text, stack)


@contextlib.contextmanager
def admin_api(address: str) -> Iterator[Api]:
    """The API server there. kubeadm's certificate does not name the loopback."""
    with admin_pair() as pair:
        yield Api(layout.url(address, layout.API_PORT), layout.CA, *pair)


def node_api(reading: dict[str, Any]) -> Api:
    """As the kubelet, and by the way that kubeadm gave it."""
    pair = layout.KUBELET_CLIENT_CERTIFICATE
    return Api(reading["kubelet_server"], layout.CA, pair, pair)


def _path_of(field: str, text: str, stack: contextlib.ExitStack) -> str:
    found = re.search(rf"""\b{field}(-data)?["']?:\s*["']?([^\s"',}}]+)""", text)
    if found is None:
        raise SlipwayError(f"{layout.ADMIN_KUBECONFIG} has no {field}. Run `kubeadm init phase kubeconfig admin`.")
    if not found.group(1):
        return os.path.join(layout.CONFIG_DIR, found.group(2))
    descriptor = os.memfd_create(field)
    stack.callback(os.close, descriptor)
    os.write(descriptor, base64.b64decode(found.group(2)))
    return f"/proc/self/fd/{descriptor}"
