# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs in a guest: what programs expect of the filesystem at the folder that it is given."""

import errno
import mmap
import os
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
import tempfile
from pathlib import Path


def error_of(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


os.chdir(sys.argv[1])
data = os.urandom(3_000_001)
Path("file").write_bytes(data)
with open("file", "r+b") as file:
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert file.read() == data
    with mmap.mmap(file.fileno(), 0) as mapped:
        mapped[5000:5005] = b"hello"
        mapped.flush()
    file.truncate(6000)
    os.pwrite(file.fileno(), b"end", 9000)
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
assert Path("file").read_bytes() == data[:5000] + b"hello" + data[5005:6000] + bytes(3000) + b"end"

os.chmod("file", 0o640)
os.utime("file", ns=(0, 1_500_000_000_123_456_789))
os.link("file", "hard")
status = os.stat("hard")
assert (status.st_mode, status.st_uid, status.st_nlink, status.st_mtime_ns, status.st_ino) == (
    stat.S_IFREG | 0o640, os.getuid(), 2, 1_500_000_000_123_456_789, os.stat("file").st_ino)

odd = b"\xff\n'%s" + b"x" * 250
os.symlink(odd, odd)
assert os.readlink(odd) == odd and odd in os.listdir(b".")
assert error_of(os.mkdir, "x" * 256) == "ENAMETOOLONG"
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")

os.makedirs("a/b")
assert error_of(os.rmdir, "a") == "ENOTEMPTY"
assert error_of(os.rename, "a", "a/b/c") == "EINVAL"
assert error_of(os.open, "file", os.O_CREAT | os.O_EXCL) == "EEXIST"
os.chmod("a", 0o500)
assert error_of(os.mkdir, "a/c") == "EACCES"
os.chmod("a", 0o700)

# More than one reply lists, and a removal must not make a listing skip any.
names = {f"{number}-{'n' * 200}" for number in range(60)}
for name in names:
    Path("a/b", name).touch()
seen = set()
for entry in os.scandir("a/b"):
    seen.add(entry.name)
    os.unlink(entry.path)
assert seen == names

with tempfile.TemporaryFile(dir=".") as file:
    file.write(data)
    file.flush()
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert os.pread(file.fileno(), len(data), 0) == data

with sqlite3.connect("db") as database:
    database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7)")
    assert database.execute("SELECT * FROM t").fetchall() == [(7,)]
database.close()

shutil.copy("/bin/echo", "program")
assert subprocess.check_output(["./program", "ran"]) == b"ran\n"
print("ok")
