# SPDX-License-Identifier: LGPL-2.1-or-later
"""Starts the server, unless one is running.

Usage: python3 -c THIS SOCKET [NAME TEXT]...
"""

import sys

NO_IPYKERNEL = 3


def main() -> None:
    # The user's folder may have a random.py.
    sys.path[:] = [path for path in sys.path if path]
    import errno
    import importlib.util
    import os
    import socket
    import tempfile

    if importlib.util.find_spec("ipykernel") is None:
        sys.exit(NO_IPYKERNEL)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind("\0" + sys.argv[1])
    except OSError as error:
        sys.exit(0 if error.errno == errno.EADDRINUSE else str(error))
    listener.listen(socket.SOMAXCONN)
    listener.set_inheritable(True)

    # In memory, so that a full disk or an emptied /tmp does no harm.
    folder = tempfile.mkdtemp(prefix="croft-interpreter-", dir="/dev/shm")
    os.mkdir(folder + "/croft_interpreter")
    for name, text in zip(sys.argv[2::2], sys.argv[3::2]):
        with open(folder + "/croft_interpreter/" + name, "wb") as file:
            file.write(os.fsencode(text))
    with open(folder + "/__main__.py", "w") as script:
        script.write("import runpy, sys\n")
        script.write("runpy.run_module('croft_interpreter.' + sys.argv.pop(1), {}, '__main__')\n")

    log = os.open(folder + "/log", os.O_WRONLY | os.O_CREAT, 0o600)
    if os.fork() == 0:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.execv(sys.executable, [sys.executable, folder, "server", str(listener.fileno())])


if __name__ == "__main__":
    main()
