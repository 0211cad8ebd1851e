"""A workspace's secrets: from the environment, or else made once and kept in an owner-only file."""

import json
import os
import secrets
from dataclasses import dataclass, field

from filelock import FileLock

from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace, write_json

_VARIABLES = ("NEWSLOOP_API_KEY", "NEWSLOOP_ADMIN_KEY", "NEWSLOOP_PREFECT_PASSWORD")
KEY_FILE = "state/keys.json"


@dataclass(frozen=True)
class Keys:
    site: str = field(repr=False)
    admin: str = field(repr=False)
    prefect: str = field(repr=False)


def load_keys(workspace: Workspace) -> Keys:
    path = workspace.root / KEY_FILE
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            made = {name: secrets.token_hex(24) for name in _VARIABLES}
            write_json(path, {"format_version": 1, **made})
    try:
        saved = json.loads(path.read_bytes())
        keys = Keys(*(os.environ.get(name, "").strip() or saved[name] for name in _VARIABLES))
    except (ValueError, KeyError, TypeError):
        raise NewsloopError(f"{path} is damaged. Delete it to get new keys.") from None
    if keys.site == keys.admin:
        raise NewsloopError("NEWSLOOP_API_KEY and NEWSLOOP_ADMIN_KEY must differ.")
    return keys
