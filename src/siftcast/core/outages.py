"""Telling a database that is away from one that refuses, and a machine that lacks something from a defect."""

import errno
import sqlite3

from siftcast.core.errors import SiftcastError

# Lost connections, deadlocks, shutdowns and timeouts, too many clients, and locks that were not granted.
_PASSING_STATES = ("08", "40", "57", "53300", "55P03", "HYT")
_REFUSALS = (
    *("authentication failed", "no password supplied", "pg_hba.conf", "access denied", "login failed"),
    *("does not exist", "permission denied", "unknown database", "unknown column"),
)
_DISK_CURES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space"),
    **dict.fromkeys((errno.EROFS, errno.EACCES, errno.EPERM), "Check its permissions"),
}
# How libraries and threads fail to start without memory.
_NO_MEMORY = ("failed to map segment", "cannot allocate memory", "can't start new thread", "out of memory")


def shortage(error: BaseException) -> str | None:
    """A sentence on what the machine lacked, if that is what the error comes from."""
    if isinstance(error, OSError) and error.errno in _DISK_CURES:
        return f"Cannot use {error.filename or 'the disk'}: {error.strerror}. {_DISK_CURES[error.errno]}."
    if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _NO_MEMORY):
        return "There is not enough memory. Add some, run fewer jobs at once, or split the job."
    return shortage(error.__cause__) if error.__cause__ else None


def explain(error: BaseException) -> str:
    """Why a cycle failed, for its record and its alert."""
    if not isinstance(error, Exception):  # a signal
        return "It was stopped before its end."
    if isinstance(error, SiftcastError):
        return str(error)
    return shortage(error) or f"{type(error).__name__}: {error}".removesuffix(": ")


def may_pass(error: BaseException | None) -> bool:
    """Whether a driver's error may go away by itself."""
    if isinstance(error, sqlite3.Error):
        passing = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_INTERRUPT)
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in passing
    if state := getattr(error, "sqlstate", None):
        return str(state).startswith(_PASSING_STATES)
    # libpq gives no code when it cannot connect, so a refusal is told from an outage by its words.
    refused = any(words in str(error).lower() for words in _REFUSALS)
    return type(error).__name__ not in ("ProgrammingError", "DataError") and not refused
