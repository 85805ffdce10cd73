# SPDX-License-Identifier: LGPL-2.1-or-later
"""IPython's kernel, with tables, charts, a cell's own variables, and new random state in a copy."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import os
import random
import signal
import site
import sys
import time
import warnings
from typing import Any, Iterator, Mapping

from . import application, formats

from ipykernel.ipkernel import IPythonKernel  # isort: skip


def set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in variables:
        time.tzset()


def reseed_generators() -> None:
    """Those that the user's code has made. The warm-up's objects are frozen, and not listed."""
    bits = getattr(sys.modules.get("numpy.random"), "BitGenerator", ())
    for value in gc.get_objects():
        # isinstance() would ask a proxy for its class, which may run any code.
        kind = type(value)
        if issubclass(kind, (random.Random, bits)):
            # A subclass may want other arguments.
            with contextlib.suppress(Exception):
                if issubclass(kind, random.Random):
                    value.seed()
                else:
                    value.state = kind().state


def reseed() -> None:
    reseed_generators()
    random.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if hasattr(sys.modules.get("torch"), "seed"):
        sys.modules["torch"].seed()
    if "ssl" in sys.modules:
        sys.modules["ssl"].RAND_add(os.urandom(32), 32)


def add_user_site() -> None:
    """Python leaves the folder out if it is not there yet, and pip may make it at any time."""
    folder = site.getusersitepackages()
    if site.ENABLE_USER_SITE and folder not in sys.path:
        shared = [i for i, path in enumerate(sys.path) if path.endswith("-packages")]
        sys.path.insert(min(shared, default=len(sys.path)), folder)


class PythonKernel(application.Prepared, IPythonKernel):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._replaced: dict[str, str | None] = {}
        formats.extend(self.shell.display_formatter, lambda: int(self.preparation["values"]))
        add_user_site()
        self._cache_size = self.shell.displayhook.cache_size
        # IPython's would let the cell go on, and end the kernel during the next.
        self.shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
        warnings.filterwarnings("ignore", "To exit: use")

    def init_metadata(self, parent: dict[str, Any]) -> dict[str, Any]:
        metadata = super().init_metadata(parent)
        # An interrupt may have cut the last cell's finish_metadata().
        set_variables({**self._replaced, **self.preparation["changes"]})
        self._replaced = {name: os.environ.get(name) for name in self.preparation["env"]}
        set_variables(self.preparation["env"])
        if self.preparation["reseed"]:
            reseed()
        # Without a cache, a value is not kept in _ and Out.
        self.shell.displayhook.cache_size = 0 if self.preparation["warm"] else self._cache_size
        # Else a folder that was missing at one import is never looked at again.
        if sys.path_importer_cache.get(site.USER_SITE or "", "") is None:
            del sys.path_importer_cache[site.USER_SITE or ""]
        return metadata

    @contextlib.contextmanager
    def _cancel_on_sigint(self, cell: asyncio.Future[Any]) -> Iterator[None]:
        """For a cell that awaits. ipykernel's own wakes no idle loop, and stops no busy one."""
        loop = asyncio.get_running_loop()

        def interrupt(*_: Any) -> None:
            if asyncio.current_task(loop) is cell:
                raise KeyboardInterrupt
            loop.call_soon_threadsafe(cell.cancel)

        before = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def finish_metadata(self, parent: Any, metadata: Any, reply: Any) -> Any:
        set_variables(self._replaced)
        self._replaced = {}
        if self.preparation["warm"]:
            # Collections then skip these objects, whose pages all clones go on sharing.
            gc.freeze()
        return metadata


if __name__ == "__main__":
    application.run(PythonKernel)
