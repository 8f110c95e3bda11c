"""A scratch folder, and programs that run in it. Neither outlives this process."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A process that is killed cannot clean up. So the programs join the process group of a shell that
# waits on a pipe from us, which the system closes however we end. The group also holds their own
# children, such as the stages of a compiler.
_GUARD = 'trap "" TERM; read -r _; kill -s TERM 0; command -p rm -rf -- "$1"; kill -s KILL 0'


@dataclass(frozen=True)
class Workspace:
    folder: Path
    _process_group: int

    @contextmanager
    def running(
        self, command: Sequence[str | Path], environment: dict[str, str], **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """The program is killed if it still runs when the block ends. `options` are `Popen`'s."""
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment | {"TMPDIR": str(self.folder)},
            process_group=self._process_group,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            **options,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="bcast-") as name:
        folder = Path(name).absolute()
        with subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "bcast-guard", folder],
            process_group=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as guard:
            try:
                yield Workspace(folder, guard.pid)
            finally:
                os.killpg(guard.pid, signal.SIGKILL)
