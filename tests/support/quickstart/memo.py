"""Results of pure functions, kept on disk for every later process. A key holds the whole input, so none goes stale."""

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

_STORE = Path(__file__).parent / "__pycache__" / sha256(f"{sys.version} {sys.flags.optimize}".encode()).hexdigest()[:16]


def remembered(key: bytes, compute: Callable[[], Any]) -> Any:
    path = _STORE / sha256(key).hexdigest()
    with suppress(OSError, EOFError):
        return marshal.loads(path.read_bytes())
    value = compute()
    # The checkout may be read-only, and marshal takes only plain types.
    with suppress(OSError, ValueError):
        data, draft = marshal.dumps(value), path.with_suffix(f".{os.urandom(8).hex()}")
        _STORE.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    return value
