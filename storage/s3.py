"""Connecting to S3-compatible storage, and explaining its failures without its credentials."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any

from obstore.exceptions import (
    AlreadyExistsError,
    BaseError,
    PermissionDeniedError,
    UnauthenticatedError,
)
from obstore.store import S3Store

from patchyard.studies.errors import InputError

_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_OTHER_IDENTITIES = {
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
    "AWS_SKIP_SIGNATURE",
}


class StorageError(OSError):
    """The storage failed, and may work later."""


def connect(bucket: str, prefix: str | None = None) -> S3Store:
    settings = {name: value for name, value in os.environ.items() if name[:4] == "AWS_" and value}
    # With no identity obstore would ask the cloud's metadata address, and fail slowly elsewhere.
    if not (settings.keys() >= set(_SECRETS[:2]) or settings.keys() & _OTHER_IDENTITIES):
        raise InputError(
            f"s3://{bucket} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "here and on every worker, or AWS_SKIP_SIGNATURE=true for a public bucket."
        )
    return _client(bucket, prefix, tuple(settings.items()))


@lru_cache(maxsize=256)
def _client(bucket: str, prefix: str | None, _environment: tuple[tuple[str, str], ...]) -> S3Store:
    # obstore reads the AWS_* variables. Plain HTTP is used only if the endpoint there says so.
    retries: Any = {"max_retries": 6, "retry_timeout": timedelta(minutes=1)}
    return S3Store(bucket, prefix=prefix, client_options={"allow_http": True}, retry_config=retries)


@contextmanager
def explained(place: str = "S3 storage") -> Iterator[None]:
    """Replace obstore's errors. They quote the server's answer, which can echo credentials."""
    try:
        yield
    except AlreadyExistsError:
        raise FileExistsError(errno.EEXIST, "File exists", place) from None
    except (BaseError, FileNotFoundError) as error:
        text = str(error)
        if "<Code>NoSuchBucket<" in text:
            raise InputError(
                f"{place}: there is no such bucket. Create it, or check AWS_ENDPOINT_URL."
            ) from None
        if isinstance(error, FileNotFoundError):
            raise
        if "status code: 416" in text:  # a range that starts past the end
            raise EOFError(place) from None
        refused = isinstance(error, PermissionDeniedError | UnauthenticatedError)
        if refused or re.search(r"status code: 40[13]|<Code>(Expired|Invalid)Token", text):
            raise InputError(
                f"{place}: access was refused. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
                "and the bucket's permissions."
            ) from None
        for secret in filter(None, map(os.environ.get, _SECRETS)):
            text = text.replace(secret, "***")
        cause = re.split(r"[\n<]", text)[0].rstrip(": ")
        raise StorageError(f"{place}: {cause}") from None
