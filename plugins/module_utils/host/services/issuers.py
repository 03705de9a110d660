"""Whether this host can use an OIDC issuer. An API server that cannot is ready all the same, and logs nobody in."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
import time
import urllib.request
from typing import Any

from ...deadline import for_answer

SECONDS = 3.0
LARGEST = 2**20
# All that decides whether an issuer is found and trusted.
KEYS = ("url", "discoveryURL", "certificateAuthority")


def listed(authentication: dict[str, Any]) -> list[dict[str, str]]:
    """Without those that the API server reaches by another way than the host's own."""
    issuers = (each["issuer"] for each in authentication.get("jwt", []))
    return [{key: each[key] for key in KEYS if each.get(key)} for each in issuers if "egressSelectorType" not in each]


def survey(wanted: list[dict[str, str]], running: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    """For each of the two lists, an issuer's URL -> what is wrong with it, or nothing."""
    asked = [*wanted, *(each for each in running if each not in wanted)] if wanted else []
    faults = ["it does not answer in time"] * len(asked)

    def ask(position: int) -> None:
        faults[position] = _fault(asked[position])

    # A name server that is silent would outlast any timeout of a socket.
    threads = [threading.Thread(target=ask, args=(position,), daemon=True) for position in range(len(asked))]
    end = time.monotonic() + for_answer(SECONDS)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, end - time.monotonic()))
    lists = {"wanted": wanted, "running": running} if asked else {}
    return {name: {each["url"]: faults[asked.index(each)] for each in own} for name, own in lists.items()}


def _fault(issuer: dict[str, str]) -> str:
    address = issuer.get("discoveryURL") or f"{issuer['url'].rstrip('/')}/.well-known/openid-configuration"
    try:
        secure = urllib.request.HTTPSHandler(context=_trusting(issuer.get("certificateAuthority", "")))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
        with opener.open(address, timeout=for_answer(SECONDS)) as response:
            named = json.loads(response.read(LARGEST))["issuer"]
    except (OSError, http.client.HTTPException) as error:
        return f"{address}: {getattr(error, 'reason', error)}"
    except (ValueError, KeyError, TypeError):
        return f"{address} is no discovery document"
    return "" if named == issuer["url"] else f"it calls itself {str(named)[:200]!r}, and url must be exactly that"


def _trusting(authorities: str) -> ssl.SSLContext:
    """As Go does: any certificate of the list will do, and only alternative names count."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= 0x80000  # X509_V_FLAG_PARTIAL_CHAIN, unnamed in Python 3.9
    context.hostname_checks_common_name = False
    if authorities:
        context.load_verify_locations(cadata=authorities.encode("ascii", "ignore").decode())
    else:
        context.load_default_certs()
    return context
