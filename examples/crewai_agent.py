# SPDX-License-Identifier: LGPL-2.1-or-later
"""crewai_agent.py TASK: a CrewAI agent with a shell in a sandbox."""

import os
import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool

from croft import Croft

with Croft().create(isolated=True, delete_after_seconds=3600) as sandbox:
    def shell(command: str) -> str:
        """Runs a shell command on your own Linux machine."""
        result = sandbox.exec(command, timeout_seconds=120)
        return f"{result.stdout}{result.stderr}[exit code {result.exit_code}]"

    engineer = Agent(role="Engineer", goal="Do the task, and check the result",
                     backstory="You work in a shell.", tools=[tool(shell)],
                     llm=os.environ.get("MODEL", "gpt-5"))
    task = Task(description=sys.argv[1], expected_output="A short report", agent=engineer)
    # With the cache, a command that is repeated would get its earlier output.
    print(Crew(agents=[engineer], tasks=[task], cache=False).kickoff().raw)
