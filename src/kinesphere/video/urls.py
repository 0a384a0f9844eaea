"""Recognition of URLs, and names for them that contain no credentials."""

import os
import re

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]+):/+(?P<remainder>.*)", re.IGNORECASE | re.DOTALL)


def is_url(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` is a URL, also one whose double slash `Path` has collapsed."""
    return _URL.match(os.fspath(name)) is not None


def split_url(url: str | os.PathLike[str]) -> tuple[str, str]:
    """Return the lowercase scheme and the host, which is empty if it cannot be told from a password.

    `urllib.parse.urlsplit` raises on a password with a bracket, and reports part of one with a slash as the host.
    """
    match = _URL.match(os.fspath(url))
    if match is None:
        raise ValueError("Expected a URL")
    authority, *path = re.split(r"[/?#]", match["remainder"])
    host = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(?::\d*)?", authority.rpartition("@")[2])
    is_ambiguous = any("@" in part for part in path)
    return match["scheme"].lower(), host[1] if host and not is_ambiguous else ""


def redact_url(name: str | os.PathLike[str]) -> str:
    """Return a URL's scheme and host alone, since any other part may hold a secret. Other names are unchanged."""
    if not is_url(name):
        return os.fspath(name)
    scheme, host = split_url(name)
    return f"{scheme}://{host or '...'}"
