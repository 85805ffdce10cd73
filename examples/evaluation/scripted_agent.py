# SPDX-License-Identifier: LGPL-2.1-or-later
"""An agent for Harbor that needs no model: it knows one command for each task's title."""

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

COMMANDS = {
    "Count errors": "grep -c ' 5[0-9][0-9]$' access.log >count.txt",
    "Fix a script": 'sed -i s/sum=1/sum=0/ "$(command -v total)"',
    "Keep notes private": "chmod 600 ~/notes.txt",
    "Restore a backup": "tar -C /etc -xzf /var/backups/shop-*.tar.gz",
    # Wrong on purpose: sorted as text, 1.9.3 comes after 1.10.1.
    "Find the newest release": 'ln -s "releases/$(ls releases | sort | tail -n 1)" current',
}


class ScriptedAgent(BaseAgent):  # type: ignore[misc]
    @staticmethod
    def name() -> str:
        return "scripted"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: BaseEnvironment) -> None:
        pass

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        command = COMMANDS[instruction.splitlines()[0].removeprefix("# ")]
        result = await environment.exec(command)
        context.metadata = {"command": command, **result.model_dump()}
