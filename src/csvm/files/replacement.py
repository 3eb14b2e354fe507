"""A file's new content, held aside until it is whole."""

import errno
import os
import stat
from contextlib import ExitStack, suppress
from typing import BinaryIO
lazy from tempfile import TemporaryFile

from csvm.base.cleanup import on_signal, undisturbed

# The folder forbids it, or the file is a mount point, as after `docker -v file:file`.
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV)
_CHUNK = 1 << 20


class Replacement:
    """Write to `stream`, then `finish` and `commit`. Closing discards what is not committed."""

    def __init__(self, path: str, sync: bool) -> None:
        self._watched = ExitStack()
        self._target, self._sync = os.path.realpath(path), sync
        if os.path.islink(self._target):  # Only a loop is still a link once resolved.
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        self._temporary: str | None = None
        self.stream: BinaryIO
        try:
            self._open_beside()
        except OSError as error:
            if error.errno not in _CANNOT_REPLACE or not os.path.isfile(self._target):
                raise
            self.stream = TemporaryFile()  # noqa: SIM115 (see `close`)

    def _open_beside(self) -> None:
        name = os.path.join(os.path.dirname(self._target), f".csvm-{os.urandom(8).hex()}.tmp")
        with undisturbed:
            self.stream = open(name, "x+b")  # noqa: SIM115
            self._temporary = name
            self._watched.enter_context(on_signal(lambda: os.unlink(name)))
        with suppress(OSError):  # There may be no old file, or no permissions on this file system.
            os.chmod(name, stat.S_IMODE(os.stat(self._target).st_mode))

    def close(self) -> None:
        with suppress(OSError):
            self.stream.close()
        if self._temporary:
            with suppress(OSError):
                os.unlink(self._temporary)
        self._watched.close()

    def finish(self) -> None:
        """Bring out any failure to write, while the old file still stands."""
        self._flush(self.stream)

    def commit(self) -> None:
        with undisturbed:
            try:
                if self._temporary:
                    os.close(os.dup(self.stream.fileno()))  # NFS reports a full disk on closing.
                    os.replace(self._temporary, self._target)
                    return
            except OSError as error:
                if error.errno not in _CANNOT_REPLACE:
                    raise
            self._overwrite()

    def _overwrite(self) -> None:
        """The part beyond the old end goes first, so that a full disk leaves the old content."""
        size, old_size = self.stream.seek(0, os.SEEK_END), os.path.getsize(self._target)
        try:
            self._copy(old_size, size)
        except BaseException:
            os.truncate(self._target, old_size)
            raise
        os.truncate(self._target, size)
        self._copy(0, min(old_size, size))

    def _copy(self, start: int, stop: int) -> None:
        with open(os.open(self._target, os.O_WRONLY), "wb") as target:
            target.seek(self.stream.seek(start))
            for at in range(start, stop, _CHUNK):
                target.write(self.stream.read(min(_CHUNK, stop - at)))
            self._flush(target)

    def _flush(self, stream: BinaryIO) -> None:
        stream.flush()
        try:
            if self._sync:
                os.fsync(stream.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
                raise
