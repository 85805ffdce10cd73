# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's SDK asks for /bin/bash. This runs a command and a terminal in an image that has none."""

import sys

from e2b import PtySize, Sandbox

sandbox = Sandbox.create(sys.argv[1], request_timeout=240)
print(sandbox.commands.run("echo $0 $A $(id -u)").stdout.strip())
terminal = sandbox.pty.create(PtySize(rows=30, cols=90))
sandbox.pty.send_stdin(terminal.pid, b"stty size >size; exit\n")
terminal.wait()
print(sandbox.files.read("size").strip())
