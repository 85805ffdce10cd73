# SPDX-License-Identifier: LGPL-2.1-or-later
"""A build's context: a folder less what its .dockerignore leaves out, and a Dockerfile.

The Dockerfile goes under a name of our own, with an ignore file that lists only those two. So the
builder does not apply the user's rules a second time in its own way.
"""

import codecs
import contextlib
import os
import stat
import tarfile
from collections.abc import Iterator

from ._dockerignore import Dockerignore, Folder
from ._io import CHUNK_BYTES
from .errors import InvalidRequestError

DOCKERFILE = ".croft.Dockerfile"
IGNORE_SUFFIX = ".dockerignore"
OWN_NAMES = DOCKERFILE, DOCKERFILE + IGNORE_SUFFIX
DOCKERFILE_BYTES_MAX = 16 * 1024 * 1024
IGNORE_BYTES_MAX = 1024 * 1024
TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE,
         stat.S_IFLNK: tarfile.SYMTYPE, stat.S_IFIFO: tarfile.FIFOTYPE}


@contextlib.contextmanager
def local_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {error.filename!r}: {error.strerror}") from error


def read_whole(path: str, bytes_max: int) -> bytes:
    with open(path, "rb") as file:
        data = file.read(bytes_max + 1)
    if len(data) > bytes_max:
        raise InvalidRequestError(f"{path!r} holds more than {bytes_max} bytes")
    return data


def find_dockerfile(folder: str) -> str:
    names = os.listdir(folder)
    for name in "Dockerfile", "dockerfile", "Containerfile":
        if name in names:
            return os.path.join(folder, name)
    raise InvalidRequestError(f"There is no Dockerfile in {folder!r}: name one with file")


def read_rules(folder: str, dockerfile: str | None) -> Dockerignore:
    own = [] if dockerfile is None else [dockerfile + IGNORE_SUFFIX]
    # One that is there but cannot be read, even a broken link, must not pass for none.
    path = next(filter(os.path.lexists, [*own, os.path.join(folder, IGNORE_SUFFIX)]), "")
    data = read_whole(path, IGNORE_BYTES_MAX) if path else b""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with contextlib.suppress(UnicodeError):
        if "\0" not in (text := data.decode("utf-16" if is_utf16 else "utf-8-sig")):
            return Dockerignore(text, path)
    raise InvalidRequestError(f"{path!r} is not UTF-8 text: save it as that")


def header(name: str, mode: int, *, size: int = 0, mtime: float = 0, link: str = "") -> bytes:
    info = tarfile.TarInfo(name)
    info.type, info.mode = TYPES[stat.S_IFMT(mode)], stat.S_IMODE(mode)
    info.size, info.mtime, info.linkname = size, int(mtime), link
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def pack_entry(name: str, path: str) -> Iterator[bytes]:
    status = os.lstat(path)
    kind = stat.S_IFMT(status.st_mode)
    size = left = status.st_size if kind == stat.S_IFREG else 0
    if kind in TYPES:
        yield header(name, status.st_mode, size=size, mtime=status.st_mtime,
                     link=os.readlink(path) if kind == stat.S_IFLNK else "")
    if kind == stat.S_IFREG:
        with open(path, "rb") as file:
            while chunk := file.read(min(left, CHUNK_BYTES)):
                left -= len(chunk)
                yield chunk
        if left:
            raise InvalidRequestError(f"{path!r} shrank while it was read: try again")
        yield padding(size)


class Context:
    """Iterate over it for a tar, in the order of names. Its entries are root's."""

    def __init__(self, folder: str, file: str | None, dockerfile: str | None) -> None:
        self._folder = folder
        with local_errors():
            if dockerfile is None:
                file = file or find_dockerfile(folder)
                self._dockerfile = read_whole(file, DOCKERFILE_BYTES_MAX)
            else:
                self._dockerfile = dockerfile.encode()
            self._rules = read_rules(folder, file)

    def _walk(self, prefix: str, folder: Folder, unsent: list[str]) -> Iterator[str]:
        """unsent has the ignored folders above, which are sent only once something in them is."""
        try:
            with os.scandir(os.path.join(self._folder, prefix)) as listing:
                entries = sorted(listing, key=lambda entry: os.fsencode(entry.name))
        except PermissionError:
            # As in Docker, an ignored folder is no error just because a "!" might match in it.
            if not unsent:
                raise
            return
        for entry in entries:
            is_excluded, below = self._rules.check(folder, entry.name)
            if below is None or (name := prefix + entry.name) in OWN_NAMES:
                continue
            unsent.append(name)
            if not is_excluded:
                yield from unsent
                unsent.clear()
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(f"{name}/", below, unsent)
            del unsent[-1:]

    def _pack(self) -> Iterator[bytes]:
        with local_errors():
            for name in self._walk("", self._rules.top, []):
                yield from pack_entry(name, os.path.join(self._folder, name))
        # The Dockerfile is last, so that nothing can be built from a part of the context.
        rules = "".join(f"{name}\n" for name in OWN_NAMES).encode()
        for name, data in (DOCKERFILE + IGNORE_SUFFIX, rules), (DOCKERFILE, self._dockerfile):
            yield header(name, stat.S_IFREG | 0o600, size=len(data)) + data + padding(len(data))
        yield bytes(2 * tarfile.BLOCKSIZE)

    def __iter__(self) -> Iterator[bytes]:
        chunk = bytearray()
        for piece in self._pack():
            if len(chunk) >= CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
            chunk += piece
        yield bytes(chunk)
