# SPDX-License-Identifier: LGPL-2.1-or-later
"""The host that the tests run in. Wherever the harness takes on=, that may be a cluster's Node."""

import ctypes
import os
import pwd
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

SYS_SETGROUPS, SYS_SETRESUID, SYS_SETRESGID = 116, 117, 119  # on x86-64

libc = ctypes.CDLL(None, use_errno=True)


def in_new_thread(function):
    """For what changes a thread for good."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def become_in_this_thread(user):
    """The C library's wrappers would change every thread, so this calls the kernel directly."""
    account = pwd.getpwnam(user)
    groups = os.getgrouplist(user, account.pw_gid)
    for call in ((SYS_SETGROUPS, len(groups), (ctypes.c_uint * len(groups))(*groups)),
                 (SYS_SETRESGID, -1, account.pw_gid, -1),
                 (SYS_SETRESUID, -1, account.pw_uid, -1)):
        if libc.syscall(*call) != 0:
            raise OSError(ctypes.get_errno(), f"cannot become {user}")


class ThisHost:
    def popen(self, words, user, env, cwd, **options):
        account = pwd.getpwnam(user)
        return subprocess.Popen(
            words, user=account.pw_uid, group=account.pw_gid, cwd=cwd or account.pw_dir,
            extra_groups=os.getgrouplist(user, account.pw_gid),
            env={"PATH": os.environ["PATH"], "HOME": account.pw_dir, **env}, **options)

    def path(self, name):
        return Path(name)

    def query(self, database, sql, arguments):
        with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as records:
            return records.execute(sql, arguments).fetchall()

    def connect(self, address, timeout):
        return socket.create_connection(address, timeout)

    def connect_unix(self, path, user):
        def connect():
            become_in_this_thread(user)
            connection.connect(path)

        connection = socket.socket(socket.AF_UNIX)
        try:
            in_new_thread(connect)
        except OSError:
            connection.close()
            raise
        return connection


HERE = ThisHost()
