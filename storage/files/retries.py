"""Trying storage again after a failure that may pass. Every Location does, and no caller."""

import errno
from collections.abc import Callable
from typing import Any, TypeVar, cast

import tenacity

_LASTING = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM),
    *(errno.ENOENT, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP),
}
F = TypeVar("F", bound=Callable[..., Any])


def _may_pass(error: BaseException) -> bool:
    missing = isinstance(error, FileNotFoundError)  # obstore's has no errno
    return isinstance(error, OSError) and not missing and error.errno not in _LASTING


def patiently(action: F) -> F:
    """Decorate something that is safe to repeat."""
    retrying = tenacity.retry(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_random_exponential(0.5, max=8),
        stop=tenacity.stop_after_attempt(6),
        reraise=True,
    )
    return cast(F, retrying(action))
