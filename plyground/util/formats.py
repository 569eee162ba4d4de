"""The version that every stored file carries, and the one place where it is checked."""

import json
from typing import Any

from plyground.util.errors import PlygroundError, brief

#: Of results.json, which a policy's spec can name too.
RESULTS_FORMAT = 2


def check_format(source: object, version: object, newest: int = 1) -> None:
    """Refuse a file whose `version` is not one from 1 to `newest`."""
    if version is None:
        raise PlygroundError(f"{source} was not written by plyground: it has no format version.")
    if version not in range(1, newest + 1):
        raise PlygroundError(
            f"{source} has format {brief(version)}, and this plyground reads up to format "
            f"{newest}. If the file is newer, upgrade plyground."
        )


def parse_versioned(text: str | bytes, source: object, newest: int = 1) -> dict[str, Any]:
    """The keys of a JSON object that has a `format`."""
    try:
        stored = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise PlygroundError(f"{source} is damaged: {error}.") from None
    check_format(source, stored.get("format"), newest)
    return stored
