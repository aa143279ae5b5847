"""Walks the shipped workflow as AWX 24 does."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from support.awx_job import DATA, Credentials, Job, Outcome
from support.awx_launch import launch_variables

WORKFLOW = DATA["workflow"]


def run_workflow(
    directory: Path,
    credentials: Credentials,
    inventory: Mapping[str, Any],
    approve: Callable[[], bool],
    limit: str = "",
    **answers: str,
) -> dict[str, Outcome]:
    """The jobs that ran, by node. A node hands on its ancestors' artifacts, and the workflow's answers outrank them."""
    nodes, options = {node["identifier"]: node for node in WORKFLOW["nodes"]}, WORKFLOW["options"]
    children = {child for node in nodes.values() for child in node.get("success_nodes", ())}
    own = {**launch_variables(options, answers), "awx_workflow_job_name": f"Fleet {WORKFLOW['name']}"}
    prompts = {"limit": limit} if options.get("ask_limit_on_launch") else {}
    due: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in nodes if name not in children]
    jobs: dict[str, Outcome] = {}
    while due:
        name, artifacts = due.pop(0)
        if "approval" in (node := nodes[name]):
            passed = approve()
        else:
            variables = {**artifacts, **own, "awx_job_id": len(jobs) + 1}
            jobs[name] = Job(directory / name, credentials).launch(
                node["job_template"], inventory, variables, {}, **prompts
            )
            passed, artifacts = jobs[name].rc == 0, artifacts | jobs[name].artifacts
        due += [(child, artifacts) for child in node.get("success_nodes", ()) if passed]
    return jobs
