"""Reads, replaces and removes many small files in a few round trips."""

from __future__ import annotations

import hashlib
import posixpath
import re
import secrets
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from . import sftp as protocol
from .packing import Unpacker
from .sftp import END_OF_FILE, NO_SUCH_FILE, OK, SAFE_CHUNK, Attributes, Reply, Request, Sftp

_OPEN_AT_ONCE = 64
_LARGEST_FILE = 64 * 1024 * 1024
_ABANDONED_AFTER_SECONDS = 3600
# Proxmox doesn't list names that start with a dot. The digits stand for the target and chance.
_TEMPORARY = re.compile(r"\.tmp-(?P<target>[0-9a-f]{6})[0-9a-f]{10}")
# The temporary files that this process is still writing.
_IN_USE: set[str] = set()


def read_files(sftp: Sftp, paths: Sequence[str]) -> dict[str, tuple[bytes, int] | None]:
    """Return each file's content and mode, or None where there is no file."""
    found: dict[str, tuple[bytes, int] | None] = dict.fromkeys(paths)
    for batch in _batches(list(found)):
        found.update(_read_batch(sftp, batch))
    return found


def write_files(sftp: Sftp, files: Mapping[str, bytes], mode: int, is_wanted: Callable[[], bool]) -> None:
    """Replace each file in one step, so that a reader or a cut sees the old content or the new."""
    _sweep(sftp, list(files))
    for batch in _batches(list(files)):
        failed = _write_batch(sftp, {path: files[path] for path in batch}, mode, is_wanted)
        # Another controller that writes the same file may have swept our temporary one.
        swept = {path: files[path] for path, reply in failed.items() if reply.status == NO_SUCH_FILE}
        if failed and len(swept) == len(failed):
            failed = _write_batch(sftp, swept, mode, is_wanted)
        for path, reply in failed.items():
            sftp.check(reply, "write", path)


def remove_files(sftp: Sftp, paths: Sequence[str]) -> None:
    for path, reply in zip(paths, sftp.wave(protocol.remove(path) for path in paths), strict=True):
        if reply.status != NO_SUCH_FILE:
            sftp.check(reply, "remove", path)


def list_files(sftp: Sftp, directory: str) -> list[str]:
    """Return the names of all but directories. A missing directory has none."""
    opened = sftp.ask(protocol.open_directory(directory))
    if opened.status == NO_SUCH_FILE:
        return []
    entries = _entries(sftp, sftp.check(opened, "list", directory))
    return [name for name, attributes in entries if not stat.S_ISDIR(attributes.mode)]


def check_writable(sftp: Sftp, directory: str) -> None:
    """Create and remove a file, since modes say nothing about ACLs, root squashing or read-only mounts."""
    _try_file(sftp, directory, b"")


def check_room(sftp: Sftp, directory: str, size: int) -> None:
    """Write that many bytes, since free space says nothing about quotas. Random ones, which ZFS cannot compress."""
    _try_file(sftp, directory, secrets.token_bytes(size))


def _try_file(sftp: Sftp, directory: str, content: bytes) -> None:
    directory = posixpath.normpath(directory)
    for place in (directory, posixpath.dirname(directory)):
        probe = _temporary_name(posixpath.join(place, "probe"))
        reply = sftp.ask(protocol.open_file(probe, protocol.CREATING_NEW, 0o600))
        if reply.status != NO_SUCH_FILE:
            break
    sftp.check(reply, "write in" if place == directory else "create", directory)
    writes = _writes(sftp, reply.data, content, 0o600) if content else [protocol.close(reply.data)]
    for each in sftp.wave([*writes, protocol.remove(probe)]):
        sftp.check(each, f"find room for {len(content)} bytes in" if content else "write in", place)


def _batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    return (paths[start : start + _OPEN_AT_ONCE] for start in range(0, len(paths), _OPEN_AT_ONCE))


def _grouped_wave(sftp: Sftp, requests: Mapping[str, Sequence[Request]]) -> dict[str, list[Reply]]:
    replies = iter(sftp.wave(request for group in requests.values() for request in group))
    return {path: [next(replies) for _request in group] for path, group in requests.items()}


def _read_batch(sftp: Sftp, paths: Sequence[str]) -> Iterator[tuple[str, tuple[bytes, int]]]:
    first = _grouped_wave(sftp, {p: [protocol.open_file(p, protocol.READING), protocol.stat(p)] for p in paths})
    handles = {path: opened.data for path, (opened, _found) in first.items() if opened.status == OK}
    known = {p: protocol.parse_attributes(Unpacker(found.body)) for p, (_o, found) in first.items() if found.body}
    second = _grouped_wave(sftp, {path: _reads(handle, known.get(path)) for path, handle in handles.items()})
    for path, replies in first.items():
        if any(reply.status == NO_SUCH_FILE for reply in replies):
            continue
        for reply in replies:
            sftp.check(reply, "read", path)
        if known[path].size > _LARGEST_FILE:
            raise sftp.failure(Reply(-1, message="it is larger than 64 MiB"), "read", path)
        parts = [sftp.check(reply, "read", path).data for reply in second[path][:-1] if reply.status != END_OF_FILE]
        yield path, (b"".join(parts), stat.S_IMODE(known[path].mode))


def _reads(handle: bytes, attributes: Attributes | None) -> list[Request]:
    size = attributes.size if attributes and attributes.size <= _LARGEST_FILE else 0
    offsets = range(0, size + 1, SAFE_CHUNK)
    return [*(protocol.read(handle, offset, SAFE_CHUNK) for offset in offsets), protocol.close(handle)]


def _write_batch(sftp: Sftp, files: Mapping[str, bytes], mode: int, is_wanted: Callable[[], bool]) -> dict[str, Reply]:
    temporary = {path: _temporary_name(path) for path in files}
    _IN_USE.update(temporary.values())
    try:
        return _write_and_rename(sftp, files, temporary, mode, is_wanted)
    finally:
        _IN_USE.difference_update(temporary.values())


def _write_and_rename(
    sftp: Sftp, files: Mapping[str, bytes], temporary: Mapping[str, str], mode: int, is_wanted: Callable[[], bool]
) -> dict[str, Reply]:
    """Return the failures. Nothing is renamed unless every file was written whole."""
    opened = _create(sftp, temporary)
    handles = {path: reply.data for path, reply in opened.items() if reply.status == OK}
    failed = {path: reply for path, reply in opened.items() if reply.status != OK}
    written = _grouped_wave(sftp, {p: _writes(sftp, handle, files[p], mode) for p, handle in handles.items()})
    failed |= {path: reply for path, replies in written.items() for reply in replies if reply.status != OK}
    if failed or not is_wanted():
        sftp.wave(protocol.remove(temporary[path]) for path in handles)
        for path, reply in failed.items():
            sftp.check(reply, "write", path)
        return {}
    # In a wave of its own, because the server would carry out a rename that follows a failed write.
    renamed = sftp.wave(protocol.replace(temporary[path], path) for path in files)
    failed = {path: reply for path, reply in zip(files, renamed, strict=True) if reply.status != OK}
    sftp.wave(protocol.remove(temporary[path]) for path in failed)
    return failed


def _create(sftp: Sftp, temporary: Mapping[str, str]) -> dict[str, Reply]:
    def attempt(paths: Sequence[str]) -> dict[str, Reply]:
        requests = (protocol.open_file(temporary[path], protocol.CREATING_NEW, 0o600) for path in paths)
        return dict(zip(paths, sftp.wave(requests), strict=True))

    opened = attempt(list(temporary))
    homeless = [path for path, reply in opened.items() if reply.status == NO_SUCH_FILE]
    made = _grouped_wave(sftp, {d: [protocol.make_directory(d)] for d in map(posixpath.dirname, homeless)})
    for path, reply in attempt(homeless).items():
        # Making the directory also fails when another task has just made it, so it only explains a second miss.
        (making,) = made[posixpath.dirname(path)]
        opened[path] = making if reply.status != OK and making.status != OK else reply
    return opened


def _writes(sftp: Sftp, handle: bytes, content: bytes, mode: int) -> list[Request]:
    offsets = range(0, len(content), SAFE_CHUNK)
    return [
        *(protocol.write(handle, offset, content[offset : offset + SAFE_CHUNK]) for offset in offsets),
        protocol.set_mode(handle, mode),
        *([protocol.fsync(handle)] if "fsync@openssh.com" in sftp.extensions else []),
        protocol.close(handle),
    ]


def _temporary_name(path: str) -> str:
    return posixpath.join(posixpath.dirname(path), f".tmp-{_target_digits(path)}{secrets.token_hex(5)}")


def _target_digits(path: str) -> str:
    return hashlib.sha256(posixpath.basename(path).encode(errors="surrogateescape")).hexdigest()[:6]


def _sweep(sftp: Sftp, paths: Sequence[str]) -> None:
    """Remove what interrupted runs left: at once for the files about to be written, otherwise when it is old."""
    targets = {_target_digits(path) for path in paths}
    doomed = []
    for directory in {posixpath.dirname(path) for path in paths}:
        if directory not in sftp.leftovers:
            entries = _entries(sftp, sftp.ask(protocol.open_directory(directory)))
            sftp.leftovers[directory] = {name: found for name, found in entries if _TEMPORARY.fullmatch(name)}
        for name, attributes in list(sftp.leftovers[directory].items()):
            match = _TEMPORARY.fullmatch(name)
            is_old = time.time() - attributes.modified > _ABANDONED_AFTER_SECONDS
            if match and posixpath.join(directory, name) not in _IN_USE and (is_old or match["target"] in targets):
                doomed.append(posixpath.join(directory, name))
                del sftp.leftovers[directory][name]
    sftp.wave(protocol.remove(path) for path in doomed)


def _entries(sftp: Sftp, opened: Reply) -> Iterator[tuple[str, Attributes]]:
    if opened.status != OK:
        return
    replies = [opened]
    while replies[-1].status == OK:
        replies = sftp.wave([protocol.read_directory(opened.data)] * 8)
        for fields in (Unpacker(reply.body) for reply in replies if reply.status == OK):
            for _index in range(fields.uint32()):
                name, _long_name, attributes = fields.text(), fields.string(), protocol.parse_attributes(fields)
                yield name, attributes
    sftp.ask(protocol.close(opened.data))
