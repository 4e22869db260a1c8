"""Writes the tables of docs/visible.md from the tasks' declarations: python -m tests.benchmarks.visible"""

from gridzoo.registry import GAMES, TASKS, short_name, task_class
from gridzoo.tasks.multiperiod_dispatch.on_case.task import MultiperiodOnCase
from tests.helpers import ROOT

PAGE = ROOT / "docs" / "visible.md"


def visible_tables():
    """Tasks that declare the same share a table."""
    users = {}
    tasks = {short_name(env_id): task_class(env_id) for env_id in TASKS | GAMES}
    for name, task in (tasks | {"MultiperiodDispatch on a case": MultiperiodOnCase}).items():
        rows = tuple(
            f"| `{each.name}`{'' if each.in_graph else ' †'} | {each.unit} | {each.meaning} |"
            for each in task.visible.quantities
        )
        users.setdefault(rows, []).append(name)
    head = ["| Name | Unit | Meaning |", "| --- | --- | --- |"]
    return "".join("\n".join([f"\n## {', '.join(names)}\n", *head, *rows, ""]) for rows, names in users.items())


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition("\n## ")[0] + visible_tables())
