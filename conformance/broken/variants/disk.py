"""Bugs that a kill cannot show: it takes a power cut or a disk error."""

import os
import threading
from contextlib import suppress

from journal import Journal
from store import Record, Store


class NoSync(Journal[Record]):
    def sync(self, fd: int) -> None:
        pass


class ReplyBeforeSync(Journal[Record]):
    def sync(self, fd: int) -> None:
        if fd == self.fd:
            threading.Timer(10, os.fsync, [fd]).start()
        else:
            super().sync(fd)


class NoDirectorySync(Journal[Record]):
    def sync_directory(self) -> None:
        pass


class SyncErrorIgnored(Journal[Record]):
    def sync(self, fd: int) -> None:
        with suppress(OSError):
            super().sync(fd)


class SyncRetried(Journal[Record]):
    def sync(self, fd: int) -> None:
        try:
            super().sync(fd)
        except OSError:
            super().sync(fd)


class WriteErrorIgnored(Journal[Record]):
    def write(self, fd: int, data: bytes) -> None:
        with suppress(OSError):
            super().write(fd, data)


class NoSyncAtStart(Journal[Record]):
    def adopt(self) -> None:
        if not self.lines:
            return super().adopt()
        self.fd = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        os.ftruncate(self.fd, sum(map(len, self.lines)))


class NoRewriteAtStart(NoSyncAtStart):
    def adopt(self) -> None:
        super().adopt()
        if self.fd is not None:
            self.sync(self.fd)
            self.sync_directory()


class RenamedUnsynced(Journal[Record]):
    def sync(self, fd: int) -> None:
        if not self.path.with_suffix(".new").exists():
            super().sync(fd)


class RewriteInPlace(Journal[Record]):
    def rewrite(self) -> int:
        fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        self.write(fd, b"".join(self.lines))
        self.sync(fd)
        self.sync_directory()
        self.fd = fd
        return fd


class TornTailFatal(Journal[Record]):
    def adopt(self) -> None:
        if self.path.exists() and self.path.read_bytes() != b"".join(self.lines):
            raise SystemExit("the journal is corrupt")
        super().adopt()


class _Thrifty(Journal[Record]):
    """Saves itself the sync of some records."""

    skipping = False

    def skips(self, record: Record) -> bool:
        raise NotImplementedError

    def append(self, record: Record) -> None:
        self.skipping = self.skips(record)
        super().append(record)

    def sync(self, fd: int) -> None:
        if not (self.skipping and fd == self.fd):
            super().sync(fd)


class IntentNotSynced(_Thrifty):
    def skips(self, record: Record) -> bool:
        return record["kind"] == "changed" and record["change"].get("sent", False)


class CancelNotSynced(_Thrifty):
    def skips(self, record: Record) -> bool:
        return record["kind"] == "changed" and record["change"].get("state") == "cancelled"


class SuccessNotSynced(_Thrifty):
    def skips(self, record: Record) -> bool:
        return record["kind"] == "changed" and record["change"].get("state") == "succeeded"


class SealNotSynced(_Thrifty):
    def skips(self, record: Record) -> bool:
        return record["kind"] == "sealed"


class SealRetryNotWritten(Store):
    def commit(self, record: Record) -> None:
        with self.lock:
            if record["kind"] == "sealed":
                self.apply(record)
            super().commit(record)
