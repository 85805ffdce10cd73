# SPDX-License-Identifier: LGPL-2.1-or-later
"""A Jupyter kernel's process, and the client's side of Jupyter's protocol.

jupyter_client is not used: loading it, and its work on each message, take longer than a small cell.
"""

from __future__ import annotations

import contextlib
import hmac
import itertools
import json
import os
import shutil
import socket
import subprocess
from typing import Any, Protocol

import zmq

from . import folder, loop, processes
from .languages import Spec

CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
DELIMITER = b"<IDS|MSG>"
HEADER = (
    '{"msg_id":"%s","msg_type":"%s","session":"croft","username":"croft","version":"5.3",'
    '"date":"2000-01-01T00:00:00Z"}'
)
PIPE_BYTES = 1 << 20
GREET_SECONDS = 0.05

_numbers = itertools.count(1)


class Listener(Protocol):
    def on_ready(self) -> None:
        ...

    def on_output(self, stream: str, data: bytes) -> None:
        ...

    def on_message(self, parent: str, kind: str, content: dict[str, Any]) -> None:
        ...


def _choose_ports() -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in CHANNELS]
        ports = [each.getsockname()[1] for each in sockets]
    return ports


class Kernel:
    def __init__(self, spec: Spec, cwd: str, variables: dict[str, str], listener: Listener) -> None:
        self.spec = spec
        self.ready = False
        self._listener = listener
        self._folder = folder.make_for_kernel()
        # Ours listen in a private folder. Not every other kernel can.
        self._key = b"" if spec.is_own else os.urandom(16).hex().encode()
        ports = range(1, len(CHANNELS) + 1) if spec.is_own else _choose_ports()
        self._connection: dict[str, Any] = {
            "transport": "ipc" if spec.is_own else "tcp",
            "ip": self._folder + "/socket" if spec.is_own else "127.0.0.1",
            "key": self._key.decode(),
            "signature_scheme": "hmac-sha256",
            **{f"{name}_port": port for name, port in zip(CHANNELS, ports)},
        }
        path = self._folder + "/connection.json"
        try:
            with open(path, "w") as file:
                json.dump(self._connection, file)
            self.process = subprocess.Popen(
                [word.replace("{connection_file}", path) for word in spec.argv],
                cwd=cwd,
                env={**variables, "PWD": cwd, **spec.env},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=processes.prepare_child,
            )
        except OSError:
            shutil.rmtree(self._folder)
            raise

        assert self.process.stdout is not None and self.process.stderr is not None
        self._pipes = {self.process.stdout: "stdout", self.process.stderr: "stderr"}
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
            loop.on_readable(pipe.fileno(), self.read_pipes)
        self._shell = self._connect("shell", zmq.DEALER)
        self._control = self._connect("control", zmq.DEALER)
        self._iopub = self._connect("iopub", zmq.SUB)
        self._iopub.subscribe(b"")
        self._greet()

    def _connect(self, channel: str, kind: int) -> Any:
        connected = zmq.Context.instance().socket(kind)
        connected.linger = connected.rcvhwm = 0
        form = "{transport}://{ip}-" if self.spec.is_own else "{transport}://{ip}:"
        port = self._connection[f"{channel}_port"]
        connected.connect(form.format(**self._connection) + str(port))
        loop.on_readable(connected, lambda: self._receive(connected))
        return connected

    def _send(self, channel: Any, kind: str, content: Any, metadata: Any) -> str:
        number = str(next(_numbers))
        texts = (HEADER % (number, kind), "{}", json.dumps(metadata), json.dumps(content))
        parts = [text.encode() for text in texts]
        signature = hmac.new(self._key, b"".join(parts), "sha256").hexdigest() if self._key else ""
        channel.send_multipart([DELIMITER, signature.encode(), *parts])
        return number

    def _greet(self) -> None:
        self._send(self._shell, "kernel_info_request", {}, {})

    def _receive(self, channel: Any) -> None:
        parts = channel.recv_multipart()
        try:
            start = parts.index(DELIMITER) + 2
            header, parent, content = (
                json.loads(parts[start + i].decode(errors="replace")) for i in (0, 1, 3)
            )
            kind, number = header["msg_type"], (parent or {}).get("msg_id", "")
        except (ValueError, LookupError, RecursionError):
            return
        if self.ready:
            self._listener.on_message(number, kind, content)
        elif channel is self._shell:
            # What a kernel publishes before our subscription has reached it is lost.
            loop.call_later(GREET_SECONDS, self._greet)
        elif number and content.get("execution_state") == "idle":
            loop.cancel(self._greet)
            self.ready = True
            self._listener.on_ready()

    def read_pipes(self) -> None:
        """Takes all that the kernel and its children have written so far."""
        for pipe, stream in list(self._pipes.items()):
            data = pipe.raw.read(PIPE_BYTES)  # type: ignore[attr-defined]
            if data:
                self._listener.on_output(stream, data)
            elif data is not None:
                loop.on_readable(pipe.fileno(), None)
                del self._pipes[pipe]
                pipe.close()

    def execute(self, code: str, counts: bool, preparation: dict[str, Any]) -> str:
        """Returns the id that the answers have as their parent's."""
        content = {
            "code": code,
            "silent": False,
            "store_history": counts,
            "user_expressions": {},
            "allow_stdin": False,
            "stop_on_error": False,
        }
        return self._send(self._shell, "execute_request", content, {"croft": preparation})

    def interrupt(self, since: int) -> None:
        pid = self.process.pid
        if self.spec.interrupt_mode == "message":
            self._send(self._control, "interrupt_request", {}, {})
        elif self.spec.interrupt_mode == "wrapper":
            processes.interrupt([pid])
        else:
            processes.interrupt([pid, *processes.list_started(pid, since)])

    def close(self) -> None:
        processes.kill_group(self.process.pid)
        self.read_pipes()
        loop.cancel(self._greet)
        for pipe in self._pipes:
            loop.on_readable(pipe.fileno(), None)
            pipe.close()
        for channel in (self._shell, self._control, self._iopub):
            loop.on_readable(channel, None)
            channel.close()
        shutil.rmtree(self._folder, ignore_errors=True)
