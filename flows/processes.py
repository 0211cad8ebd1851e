"""Child processes that end when their work, or their parent, does."""

import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_GRACE_SECONDS = 15
# Runs the command, and stops its whole group once the pipe on standard input closes. The pipe
# closes however the parent ends, so even `kill -9` leaves no stage writing to the workspace.
_GUARD = 'exec 3<&0; (read _ <&3; kill -TERM 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def tool(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", name, *arguments]


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    # dvc.yaml calls `newsloop`, which must be this one even if no environment is activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "newsloop", *command],
        stdin=subprocess.PIPE,
        env={**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1", "SHELL": "/bin/sh"},
        start_new_session=True,
        text=True,
        errors="replace",
        **options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
