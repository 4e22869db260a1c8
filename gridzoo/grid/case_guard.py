"""Refuses the MATLAB that powerio would pass over in silence, and so read as another grid."""

import re

from gridzoo.core.errors import InputError
from gridzoo.grid.matpower import BR_STATUS

# After a value, ' is a transpose and opens no string.
_STRING = r"""(?<![\w)\]}.'])'[^'\n]*'|"[^"\n]*\""""
_BLOCK_MARK = re.compile(r"^[ \t]*%([{}])[ \t]*$")
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|%.*")
_STATEMENT = re.compile(r"(?:\[[^\]]*+\]?|\{[^}]*+\}?|\([^)\n]*+\)?|\.\.\..*\n|[^;,\n\[{(.]++|\.)++")
_FIELD = re.compile(r"mpc\.(\w+)(\.[\w.]+)?\s*=\s*(.*)", re.DOTALL)
_LITERAL = re.compile(r"\[[^\]]*\]|\{[^}]*\}|''|[-+]?[\d.]+(?:[eE][-+]?\d+)?")
# powerio applies these, or reports that it could not.
_CONVERSION = re.compile(r"mpc\.(\w+)\s*\(.*=.*", re.DOTALL)
_HARMLESS = re.compile(r"(?!mpc\b)\w+\s*=[^=].*|\[[^\]]*\]\s*=\s*idx_\w+|define_constants", re.DOTALL)
_UNMODELLED_FIELDS = {"A": "extra constraints", "N": "extra costs"}


def guarded(text: str) -> str:
    """The case without its comments and continuation marks, if all of it will be read."""
    code = _without_comments(text)
    bare = re.sub(_STRING, "''", code)
    statements = [(found.start(), found[0].strip()) for found in _STATEMENT.finditer(bare) if found[0].strip()]
    if statements and re.match(r"function\b", statements[0][1]):
        statements = statements[1 : -1 if statements[-1][1] in ("end", "endfunction") else None]
    assigned: set[str] = set()
    for start, statement in statements:
        if fault := _fault(statement, assigned):
            line = bare.count("\n", 0, start) + 1
            raise InputError(f"line {line}: {fault}")
    return re.sub(rf"({_STRING})|\.\.\..*\n", r"\1 ", code) if "..." in code else code


def _without_comments(text: str) -> str:
    lines, depth = [], 0
    for line in text.split("\n"):
        if "%" in line and (mark := _BLOCK_MARK.match(line)):
            depth = max(0, depth + (1 if mark[1] == "{" else -1))
        lines.append("" if depth else _STRING_OR_COMMENT.sub(r"\1", line) if "%" in line else line)
    return "\n".join(lines)


def _fault(statement: str, assigned: set[str]) -> str | None:
    if field := _FIELD.fullmatch(statement):
        name, member, value = field.groups()
        if member:  # an extension such as mpc.reserves.zones, which a plain OPF ignores
            return None
        if name in assigned:
            return f"mpc.{name} is assigned twice"
        assigned.add(name)
        if name in _UNMODELLED_FIELDS:
            return f"mpc.{name} adds {_UNMODELLED_FIELDS[name]}, which are not modelled"
        if not _LITERAL.fullmatch(value):
            return f"mpc.{name} is not a plain number or a closed table, and arithmetic is not evaluated"
        return _table_fault(name, value) if name in ("bus", "gen", "branch") else None
    conversion = _CONVERSION.fullmatch(statement)
    if (conversion and conversion[1] in assigned) or _HARMLESS.fullmatch(statement):
        return None
    return f"{statement[:40]!r} is not MATPOWER case data, and code is not run"


def _table_fault(name: str, table: str) -> str | None:
    text = re.sub(r"\.\.\..*\n|,", " ", table[1:-1])
    rows = [cells for row in re.split(r"[;\n]", text) if (cells := row.split())]
    for number, cells in enumerate(rows, start=1):
        if len(cells) != len(rows[0]):
            return f"row {number} of mpc.{name} has {len(cells)} values, and row 1 has {len(rows[0])}"
        status = cells[BR_STATUS] if name == "branch" and len(cells) > BR_STATUS else "1"
        if not re.fullmatch(r"[01](\.0*)?([eE][-+]?0+)?", status):
            return f"row {number} of mpc.branch has status {status}, which must be 0 or 1"
    return None
