"""Which proxy, if any, a request goes through."""

import ipaddress
import urllib.request
from contextlib import suppress

import httpx

_SCHEMES = ("http", "https", "socks5", "socks5h")


class BadProxy(ValueError):
    pass


class Proxies:
    """One proxy for everything, or else the environment's, as it is when this is made."""

    def __init__(self, proxy: str | None, trust_env: bool) -> None:
        self._settings = urllib.request.getproxies() if trust_env else {}
        if hasattr(proxy, "url"):
            raise TypeError("proxy must be a URL, not a Proxy: put any login in the URL")
        if proxy is not None:
            self._settings = {"all": str(proxy)}
        self._exceptions = self._settings.get("no", "").lower().replace(",", " ").split()

    def choose(self, scheme: str, host: str, port: int) -> httpx.URL | None:
        setting = self._settings.get(scheme) or self._settings.get("all")
        if not setting or any(_covers(entry, scheme, host, port) for entry in self._exceptions):
            return None
        return _proxy_url(setting.strip())


def _proxy_url(setting: str) -> httpx.URL:
    # No message quotes the setting, which may hold a password.
    scheme, _, address = setting.partition("://") if "://" in setting else ("http", "", setting)
    # GNOME and several proxy programs export socks:// for SOCKS5.
    scheme = "socks5" if scheme.lower() == "socks" else scheme.lower()
    if scheme not in _SCHEMES:
        raise BadProxy(f"the proxy's URL must have one of the schemes {', '.join(_SCHEMES)}")
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(f"{scheme}://{address}")).host:
            return url
    raise BadProxy("the proxy's URL is not valid")


def _covers(entry: str, scheme: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY, which is a domain, an address or a network, has this origin."""
    name = entry.removeprefix(f"{scheme}://").removeprefix("all://").rstrip("/")
    is_bare_ipv6 = name.count(":") > 1 and not name.startswith("[")
    if not is_bare_ipv6:
        name = name.removesuffix(f":{port}")
    try:
        network = ipaddress.ip_network(name.replace("[", "").replace("]", ""), strict=False)
        # Without its brackets, another port would read as part of an IPv6 address.
        return "]:" not in name and ipaddress.ip_address(host) in network
    except ValueError:
        domain = name.strip("*.")
        return name == "*" or f".{host.rstrip('.')}".endswith(f".{domain}")
