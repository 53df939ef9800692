"""Paid replies and the runs that used them, in SQLite."""

import json
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import platformdirs

from ..contracts import Reply
from ..errors import ConfigError, StoreError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"APPO")
_WAIT_SECONDS = 60
_KEYS_PER_QUERY = 900
_NETWORK = re.compile(
    "nfs|smb|cifs|afs|afp|dav|lustre|gpfs|ceph|beegfs|gluster|panfs|weka|^fuse\\."
)
_NO_SHARED_MEMORY = ("SHM", "CANTOPEN", "READONLY")
_SCHEMA = (
    # A reply has a row for each scope that uses it, so deleting one run never robs another.
    """CREATE TABLE replies (key BLOB, scope BLOB, reply BLOB NOT NULL, checksum INTEGER NOT NULL,
       PRIMARY KEY (key, scope)) WITHOUT ROWID""",
    """CREATE TABLE runs (id TEXT PRIMARY KEY, started REAL NOT NULL, label TEXT NOT NULL,
       status TEXT NOT NULL, evaluated INTEGER, scope BLOB NOT NULL, input_scope BLOB NOT NULL,
       result TEXT, masks BLOB, keys BLOB, repeats TEXT)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StoredRun(NamedTuple):
    """A line of `apportion runs`."""

    id: str
    started: float
    label: str
    status: str
    evaluated: int | None
    model: str | None
    input_id: Any


class Record(NamedTuple):
    """What a run leaves behind for analysing it again."""

    result: str
    masks: bytes
    """Packed bits, a row for each coalition."""
    keys: bytes
    """The key of each coalition's reply."""
    repeats: str
    """JSON pairs of a row and the key of its second reply."""


class Store:
    """Opens on first use. Every write is a transaction, so a kill loses none that came before."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        folder = folder or os.environ.get("APPORTION_HOME")
        home = Path(folder or platformdirs.user_data_path("apportion", appauthor=False))
        self.path = home.expanduser() / "store.sqlite"
        self._connection: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def get(self, keys: Sequence[bytes], scope: bytes | None = None) -> dict[bytes, Reply]:
        """The sound replies that are here. Those paid for under another scope join this one."""
        found: dict[bytes, Reply] = {}
        own = set()
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT * FROM replies WHERE key IN ({','.join('?' * len(some))})"
            for key, owner, data, checksum in self._query(query, *some):
                if not isinstance(data, bytes) or zlib.crc32(key + data) != checksum:
                    continue  # It is asked for again, and the new reply takes its place.
                if key not in own:
                    found[key] = _decode(data)
                if owner == scope:
                    own.add(key)
        if scope and (shared := found.keys() - own):
            self.put([(key, found[key]) for key in shared], scope)
        return found

    def put(self, replies: Iterable[tuple[bytes, Reply]], scope: bytes) -> None:
        encoded = [(key, _encode(reply)) for key, reply in replies]
        with self._transaction() as database:
            database.executemany(
                "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)",
                [(key, scope, data, zlib.crc32(key + data)) for key, data in encoded],
            )

    def begin_run(
        self, run_id: str, label: str, scopes: tuple[bytes, bytes], manifest: Mapping[str, Any]
    ) -> None:
        """`scopes` are those of its replies and its set-up. Its result is a manifest so far."""
        self._query(
            "INSERT OR IGNORE INTO runs (id, started, label, status, scope, input_scope, result) "
            "VALUES (?, ?, ?, 'unfinished', ?, ?, ?)",
            *(run_id, time.time(), label, *scopes, json.dumps({"manifest": manifest})),
        )

    def end_run(self, run_id: str, status: str, evaluated: int, record: Record) -> None:
        """A repeat that is interrupted does not replace a record that had got further."""
        self._query(
            "UPDATE runs SET status = ?1, evaluated = ?2, result = ?3, masks = ?4, keys = ?5, "
            "repeats = ?6 WHERE id = ?7 AND (?1 = 'done' OR ?2 > coalesce(evaluated, 0))",
            *(status, evaluated, *record, run_id),
        )

    def runs(self) -> list[StoredRun]:
        """Every run, newest first."""
        if not self.path.exists():
            return []
        rows = self._query(
            "SELECT id, started, label, status, evaluated, "
            "json_extract(result, '$.manifest.config.backend.model'), "
            "json_extract(result, '$.manifest.input_id') FROM runs ORDER BY started DESC"
        )
        return [StoredRun(*row) for row in rows]

    def scope_of(self, run_id: str) -> bytes:
        scope: bytes = self._query("SELECT scope FROM runs WHERE id = ?", run_id)[0][0]
        return scope

    def find(self, prefix: str) -> StoredRun:
        """The one run whose id starts so."""
        matches = [run for run in self.runs() if prefix and run.id.startswith(prefix)]
        if len(matches) != 1:
            problem = "Several runs have ids that start" if matches else "No run's id starts"
            raise ConfigError(f"{problem} with {prefix!r}. `apportion runs` lists them.")
        return matches[0]

    def record(self, prefix: str) -> Record:
        run = self.find(prefix)
        if run.evaluated is None:
            raise ConfigError(
                f"The run {run.id} has no result yet. Run it again: what it paid for is kept."
            )
        query = f"SELECT {', '.join(Record._fields)} FROM runs WHERE id = ?"
        return Record(*self._query(query, run.id)[0])

    def delete(self, *prefixes: str) -> None:
        """Erase these runs, and the replies that no other run uses."""
        ids = {self.find(prefix).id for prefix in prefixes}
        with self._erasing() as database:
            scopes: set[bytes] = set()
            for run_id in ids:
                where = "FROM runs WHERE id = ?"
                scopes.update(*database.execute(f"SELECT scope, input_scope {where}", [run_id]))
                database.execute(f"DELETE {where}", [run_id])
            scopes.difference_update(*database.execute("SELECT scope, input_scope FROM runs"))
            database.execute(
                "DELETE FROM replies WHERE hex(scope) IN (SELECT value FROM json_each(?))",
                [json.dumps([scope.hex().upper() for scope in scopes])],
            )

    def clear(self) -> None:
        """Erase everything."""
        with self._erasing() as database:
            database.execute("DELETE FROM runs")
            database.execute("DELETE FROM replies")

    @contextmanager
    def _erasing(self) -> Iterator[sqlite3.Connection]:
        self._query("PRAGMA secure_delete = ON")
        with self._transaction() as database:
            yield database
        with suppress(StoreError):  # Giving the space back needs some, and the deletion stands.
            self._query("VACUUM")
        self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._database() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._database() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self._connection = self._connection or self._open()
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only a new file is opened here: closing an old one would drop this process's locks.
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)
        if _is_on_a_local_disk(self.path.parent.resolve()):
            try:
                return self._connect(write_ahead=True)
            except sqlite3.OperationalError as error:
                if not any(name in error.sqlite_errorname for name in _NO_SHARED_MEMORY):
                    raise
        return self._connect(write_ahead=False)

    def _connect(self, *, write_ahead: bool) -> sqlite3.Connection:
        """A write-ahead log is far quicker, but needs memory that other hosts cannot share."""
        database = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
        try:
            if not write_ahead:
                # With an exclusive lock, an old log can be read without shared memory.
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
                database.execute("PRAGMA journal_mode = DELETE")
                database.execute("PRAGMA locking_mode = NORMAL")
            with database:
                database.execute("BEGIN IMMEDIATE")
                self._check_format(database)
            if write_ahead:
                # Switching does not wait for other processes, and whoever succeeds does it for all.
                with suppress(sqlite3.OperationalError):
                    database.execute("PRAGMA journal_mode = WAL")
                database.execute("PRAGMA synchronous = NORMAL")
                database.executescript("BEGIN IMMEDIATE; COMMIT")  # fails if the log cannot work
        except BaseException:
            database.close()
            raise
        return database

    def _check_format(self, database: sqlite3.Connection) -> None:
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            for statement in _SCHEMA:
                database.execute(statement)
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise self._failure("it is another program's database")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise StoreError(f"The store {self.path} has format {version}. Upgrade Apportion.")

    def _failure(self, cause: object) -> StoreError:
        return StoreError(
            f"Cannot use the store {self.path}: {cause}. Nothing in it was deleted. Free some "
            "space if the disk is full, set APPORTION_HOME to another folder, or turn the store "
            "off (--no-store)."
        )


@cache
def _is_on_a_local_disk(folder: Path) -> bool:
    import psutil

    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(
        mount and not _NETWORK.search(mount.fstype) and "remote" not in mount.opts.split(",")
    )


def _encode(reply: Reply) -> bytes:
    if isinstance(reply, str):
        return b"t" + reply.encode(errors="surrogatepass")
    numbers = np.asarray(reply, "<f8")
    return (b"v" if numbers.ndim else b"n") + numbers.tobytes()


def _decode(data: bytes) -> Reply:
    if data[:1] == b"t":
        return data[1:].decode(errors="surrogatepass")
    numbers = np.frombuffer(data[1:], "<f8")
    return numbers if data[:1] == b"v" else float(numbers[0])
