# SPDX-License-Identifier: LGPL-2.1-or-later
"""langgraph_agent.py QUESTION: a LangGraph agent whose Python keeps its variables between calls."""

import os
import sys
from typing import Any

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from croft import Croft

with Croft().create(image="code", isolated=True, delete_after_seconds=3600) as sandbox:
    def run_python(code: str) -> str:
        """Runs Python with pandas in a notebook, where variables last between calls."""
        cell = sandbox.run_code(code, timeout_seconds=120)
        shown = [result.text or "" for result in cell.results]
        error = f"{cell.error.name}: {cell.error.value}" if cell.error else ""
        return "\n".join(filter(None, [cell.stdout, cell.stderr, *shown, error])) or "Done."

    model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-5")).bind_tools([run_python])

    def think(state: MessagesState) -> dict[str, Any]:
        return {"messages": [model.invoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode([run_python]))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    print(graph.compile().invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
