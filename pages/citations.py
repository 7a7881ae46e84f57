"""The works that methods paragraphs cite."""

SHAN_COTTRELL = (
    "Shan, H. & Cottrell, G. W. (2008). Looking around the backyard helps to recognize faces and "
    "digits. IEEE Conference on Computer Vision and Pattern Recognition."
)
OLSHAUSEN_FIELD = (
    "Olshausen, B. A. & Field, D. J. (1997). Sparse coding with an overcomplete basis set: a "
    "strategy employed by V1? Vision Research, 37(23), 3311–3325."
)


def software(version: str) -> str:
    """As CITATION.cff has it."""
    return f"The patchyard maintainers (2026). patchyard, version {version}. Computer software."
