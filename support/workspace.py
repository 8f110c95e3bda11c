"""Provides a scratch folder and runs programs in it. Neither outlives this process."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A process that is killed cannot clean up. The programs therefore join the process group of a guard
# shell that waits on a pipe from this process. The system closes that pipe however this process
# ends, and the shell then kills the group and removes the folder. The group also holds the
# programs' own children, such as the stages of a compiler.
_GUARD = 'trap "" TERM; read -r _; kill -s TERM 0; command -p rm -rf -- "$1"; kill -s KILL 0'
_OWNER_ONLY = 0o700


@dataclass(frozen=True)
class Workspace:
    """A workspace is a scratch folder, and the process group of the programs that run in it."""

    folder: Path
    _process_group: int

    @contextmanager
    def running(
        self, command: Sequence[str | Path], environment: dict[str, str], **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Starts `command`, and kills it if it outlasts the block. `options` go to `Popen`."""
        defaults: dict[str, Any] = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(
            command,
            env=environment | {"TMPDIR": str(self.folder)},
            process_group=self._process_group,
            stdin=subprocess.DEVNULL,
            **(defaults | options),
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def workspace() -> Iterator[Workspace]:
    """Yields a new workspace. On exit, its programs are killed and its folder is removed."""
    # The guard lives both before and after the folder, since a thread may be stopped at any point.
    folder = Path(tempfile.gettempdir(), f"bcast-{os.urandom(12).hex()}").absolute()
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "bcast-guard", folder],
        process_group=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as guard:
        try:
            folder.mkdir(_OWNER_ONLY)
            yield Workspace(folder, guard.pid)
        finally:
            # Closing the pipe would not do, since a forked process may hold it too.
            guard.communicate(b"\n")
            shutil.rmtree(folder, ignore_errors=True)
