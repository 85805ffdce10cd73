# SPDX-License-Identifier: LGPL-2.1-or-later
"""Serves the host's requests, one to a connection. docs/channel.md has the protocol."""

from __future__ import annotations

import os
import signal
import socket
import struct
import sys
from typing import Any

from . import languages, loop
from .client import Client, Refusal, parse_variables
from .context import Context


class Server:
    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._contexts = {
            language: Context(language, language, self._folder)
            for language in ("python", "javascript", "bash")
            if languages.is_installed(language, dict(os.environ))
        }

    def reap(self) -> None:
        for context in self._contexts.values():
            context.reap()

    def serve(self, client: Client, request: dict[str, Any]) -> None:
        try:
            if request["op"] in ("run", "warm"):
                self._run(client, request)
            else:
                contexts = [context.describe() for context in self._manage(client, request)]
                client.end({"type": "contexts", "contexts": contexts})
        except Refusal as refusal:
            client.end({"type": "refused", "code": refusal.code, "message": str(refusal)})
        except Exception as error:
            client.end({"type": "refused", "code": "internal", "message": repr(error)})
            raise

    def _run(self, client: Client, request: dict[str, Any]) -> None:
        language = languages.normalize(request.get("language", ""))
        name = request.get("context") or language or "python"
        if name in self._contexts or request.get("existing"):
            context = self._find(name)
        else:
            context = self._add(client, request, name, self._folder)
        if language not in ("", context.language):
            raise Refusal(
                "invalid_request",
                f'The context "{name}" runs {context.language}, not {language}: name another',
            )
        context.submit(client, request)

    def _manage(self, client: Client, request: dict[str, Any]) -> list[Context]:
        if request["op"] == "list":
            return list(self._contexts.values())
        name = request["context"]
        if request["op"] == "create":
            if name in self._contexts:
                raise Refusal("name_taken", f'There is a context "{name}" already')
            cwd = os.path.join(self._folder, os.path.expanduser(request.get("cwd", "")))
            return [self._add(client, request, name, os.path.normpath(cwd))]

        context = self._find(name)
        if request["op"] == "restart":
            context.stop("The context was restarted")
            context.start(client.variables)
        elif request["op"] == "delete":
            self._contexts.pop(name).stop("The context was deleted")
        else:
            raise Refusal("wrong_state", "The interpreter is too old for this: reboot the sandbox")
        return [context]

    def _find(self, name: str) -> Context:
        if name not in self._contexts:
            raise Refusal("not_found", f'There is no context "{name}"')
        return self._contexts[name]

    def _add(self, client: Client, request: dict[str, Any], name: str, cwd: str) -> Context:
        most = request["limits"]["contexts"]
        if len(self._contexts) >= most:
            raise Refusal("limit_reached", f"The sandbox has {most} contexts: delete one")
        implied = name if name in languages.OWN else "python"
        context = Context(name, languages.normalize(request.get("language") or implied), cwd)
        languages.find(context.language, parse_variables(client.variables))
        try:
            os.makedirs(cwd, exist_ok=True)
        except OSError as error:
            raise Refusal("invalid_request", f"Cannot make the folder {cwd}: {error.strerror}")
        context.start(client.variables)
        self._contexts[name] = context
        return context


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    server = Server()

    def accept() -> None:
        peer = listener.accept()[0]
        # Every user can connect to an abstract socket.
        user = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        if user in (0, os.getuid()):
            Client(peer, server.serve)
        else:
            peer.close()

    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def reap() -> None:
        os.read(signals, 4096)
        server.reap()

    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    loop.on_readable(signals, reap)
    loop.on_readable(listener.fileno(), accept)
    loop.run()


if __name__ == "__main__":
    main()
