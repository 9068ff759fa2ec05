"""Proxy variables. Prefect's client obeys them even for loopback, and does not start if it cannot read one."""

import os
from urllib.request import getproxies_environment

from siftcast.core.errors import UsageError

_LOOPBACK = ("127.0.0.1", "localhost")
_SCHEMES = ("http", "https", "socks5", "socks5h")


def exempt_loopback() -> None:
    """Rewrite the variables in the forms that httpx reads. Sources and alerts still go through the proxy."""
    proxies = getproxies_environment()
    if not proxies:
        return
    hosts = [host.strip() for host in proxies.get("no", "").split(",")]
    if "*" in hosts:
        os.environ["no_proxy"] = "*"
        return
    # httpx takes an IPv6 address only bare: with no brackets, and not as a range.
    hosts = [host.lstrip("[").partition("]")[0] for host in hosts if not (host.count(":") > 1 and "/" in host)]
    os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, [*hosts, *_LOOPBACK])))
    for kind in proxies.keys() & {"http", "https", "all"}:
        scheme, separator, rest = proxies[kind].partition("://")
        if scheme == "socks":  # as desktops write it
            os.environ[f"{kind}_proxy"] = f"socks5://{rest}"
        elif separator and scheme.lower() not in _SCHEMES:
            raise UsageError(f"{kind.upper()}_PROXY names a kind of proxy that cannot be used. Use HTTP or SOCKS5.")
