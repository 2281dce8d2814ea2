"""An append-only file of JSON records. Every sync that the server makes is here."""

import json
import os
import zlib
from pathlib import Path
from typing import Generic, TypeVar

R = TypeVar("R")


class StorageError(Exception):
    """A record may or may not be on the disk, so nobody may be told that it is."""


def checksummed(payload: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


class Journal(Generic[R]):
    """One record to a line. The caller makes one call at a time."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "journal"
        self.lines: list[bytes] = []
        self.fd: int | None = None  # None while the file cannot be trusted

    def load(self) -> list[R]:
        """Return the records of earlier starts, having made them durable."""
        content = self.path.read_bytes() if self.path.exists() else b""
        for line in content.splitlines(keepends=True):
            # Each record is synced before the next is written, so only the
            # last can be torn, and that one was never acknowledged.
            if line != checksummed(line[9:-1]):
                break
            self.lines.append(line)
        self.adopt()
        return [json.loads(line[9:]) for line in self.lines]

    def adopt(self) -> None:
        # What can be read is not always on the disk: the last process may have
        # died between a write and its sync, or seen that sync fail.
        self.rewrite()

    def append(self, record: R) -> None:
        """Make a record durable, or raise StorageError."""
        line = checksummed(json.dumps(record).encode())
        try:
            fd = self.rewrite() if self.fd is None else self.fd
            self.write(fd, line)
            self.sync(fd)
        except OSError as error:
            self.distrust()
            raise StorageError(f"cannot write the journal: {error.strerror}") from error
        self.lines.append(line)

    def distrust(self) -> None:
        # A failed write leaves half a line. After a failed sync the kernel may
        # drop the pages and let a second sync succeed. So the file is given up,
        # and the next append writes a new one from memory.
        fd, self.fd = self.fd, None
        if fd is not None:
            os.close(fd)

    def rewrite(self) -> int:
        """Replace the file in one step with the lines known to be good."""
        draft = self.path.with_suffix(".new")
        fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            self.write(fd, b"".join(self.lines))
            self.sync(fd)  # before the rename, or a cut could leave the name on an empty file
            draft.replace(self.path)
            self.sync_directory()
        except OSError:
            os.close(fd)
            raise
        self.fd = fd
        return fd

    def write(self, fd: int, data: bytes) -> None:
        while data:
            data = data[os.write(fd, data) :]

    def sync(self, fd: int) -> None:
        os.fsync(fd)

    def sync_directory(self) -> None:
        # A file's name belongs to its directory, which has a sync of its own.
        fd = os.open(self.path.parent, os.O_RDONLY)
        try:
            self.sync(fd)
        finally:
            os.close(fd)
