"""From a kubeconfig to a connection pool, leaving no copy of its key."""

from __future__ import annotations

import contextlib
import os
import ssl
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...agents.tls import client_context
from ...errors import SlipwayError


class Way(NamedTuple):
    # urllib3's, whose interface is the same in every release of the client.
    pool: Any
    server: str = ""
    # The headers for one request. A token may have to be fetched anew.
    credentials: Callable[[], dict[str, str]] = dict


def with_login(ca: str, certificate: str, connections: int) -> Way:
    """For the run's own certificate, whose file has the key too. Loading the client takes longer than most steps."""
    import urllib3

    return Way(urllib3.PoolManager(maxsize=connections, ssl_context=client_context(ca, certificate, certificate)))


def connect(kubeconfig: str) -> Way:
    if not os.path.isfile(kubeconfig):
        raise SlipwayError(f"The kubeconfig {kubeconfig} does not exist.")
    try:
        from kubernetes import client, config
    except ImportError:
        raise SlipwayError(
            "The Python library 'kubernetes' is missing here: install the package python3-kubernetes, "
            "or run 'pip install kubernetes'."
        ) from None
    configuration = client.Configuration()
    # Newer clients take these from the environment. Only a kubeconfig's own proxy-url counts.
    configuration.proxy = configuration.no_proxy = None
    with _nameless_files(config.kube_config):
        try:
            config.load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
            context = _context(configuration)
        except (config.ConfigException, OSError) as error:
            raise SlipwayError(f"The kubeconfig {kubeconfig} cannot be used: {error}") from None
        except Exception as error:
            # The loader lets any parser's error through, and those quote the file, keys included.
            raise SlipwayError(f"The kubeconfig {kubeconfig} is malformed ({type(error).__name__}).") from None
    configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
    pool = client.rest.RESTClientObject(configuration).pool_manager
    # Given no CA, older clients would add the public ones to the context.
    pool.connection_pool_kw.update(ssl_context=context, ca_certs=None)
    return Way(pool, configuration.host, lambda: _credentials(configuration))


def _credentials(configuration: Any) -> dict[str, str]:
    return {each["key"]: each["value"] for each in configuration.auth_settings().values() if each["value"]}


def _context(configuration: Any) -> ssl.SSLContext:
    # urllib3's own context refuses a CA that is an intermediate, which kubectl accepts.
    ca = configuration.ssl_ca_cert if configuration.verify_ssl else ""
    context = ssl.create_default_context() if configuration.verify_ssl and not ca else client_context(ca)
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context


@contextlib.contextmanager
def _nameless_files(loader: Any) -> Iterator[None]:
    """The loader's own files go only at an exit that Ansible's workers skip. These go even with a killed process."""
    with contextlib.ExitStack() as opened:

        def create(content: str | bytes, *_place: Any, **_options: Any) -> str:
            file = opened.enter_context(tempfile.TemporaryFile())
            file.write(content.encode() if isinstance(content, str) else content)
            file.seek(0)
            return f"/dev/fd/{file.fileno()}"

        opened.callback(setattr, loader, "_create_temp_file_with_content", loader._create_temp_file_with_content)
        loader._create_temp_file_with_content = create
        yield
