"""Reading a file over HTTP."""

import os
from contextlib import suppress
from netrc import NetrcParseError


def download(url: str, most: int) -> bytes:
    """At most `most` bytes. The text of a ConnectionError reads on from "since"."""
    import httpx

    auth = None
    with suppress(OSError, NetrcParseError):
        auth = httpx.NetRCAuth(os.environ.get("NETRC"))
    content = bytearray()
    try:
        timeout = httpx.Timeout(60, connect=10)
        with httpx.stream("GET", url, auth=auth, timeout=timeout, follow_redirects=True) as answer:
            if not answer.is_success:
                raise ConnectionError(f"the server answers {answer.status_code}")
            for part in answer.iter_bytes():
                content += part
                if len(content) > most:
                    raise ConnectionError(f"it is over {most >> 20} MB")
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ConnectionError("the server cannot be reached") from None
    return bytes(content)
