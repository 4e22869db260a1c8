"""Refuses the MATLAB that powerio would pass over in silence, and so read as another grid."""

import re

from gridzoo.core.errors import InputError
from gridzoo.data.cases import matpower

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
# powerio would round or default any other value in these.
_CODED_COLUMNS = {
    "bus": {matpower.BUS_I: ("number", r"\d+"), matpower.BUS_TYPE: ("type", "[1-4]")},
    "gen": {matpower.GEN_BUS: ("bus", r"\d+"), matpower.GEN_STATUS: ("status", r"-?\d+")},
    "branch": {
        matpower.F_BUS: ("from bus", r"\d+"),
        matpower.T_BUS: ("to bus", r"\d+"),
        matpower.BR_STATUS: ("status, not 0 or 1", "[01]"),
    },
    "dcline": {
        matpower.F_BUS: ("from bus", r"\d+"),
        matpower.T_BUS: ("to bus", r"\d+"),
        matpower.DC_STATUS: ("status, not 0 or 1", "[01]"),
    },
    "gencost": {matpower.MODEL: ("cost model", "[12]"), matpower.NCOST: ("count of cost terms", r"\d+")},
}
_UNMODELLED_FIELDS = {"A": "extra constraints", "N": "extra costs"}


def guarded(text: str) -> str:
    """The case's statements, one to a line and without comments or strings, if all of it will be read."""
    code = re.sub(_STRING, "''", _without_comments(text))
    statements = [(found.start(), found[0].strip()) for found in _STATEMENT.finditer(code) if found[0].strip()]
    if statements and re.match(r"function\b", statements[0][1]):
        statements = statements[1 : -1 if statements[-1][1] in ("end", "endfunction") else None]
    if statements and statements[-1][1] == "return":
        statements.pop()
    if statements and re.match(r"baseMVA\s*=", statements[0][1]) and "mpc." not in code:
        raise InputError("it is in MATPOWER's format 1: convert it with savecase(name, loadcase(name))")
    assigned: set[str] = set()
    kept = []
    for start, continued in statements:
        statement = re.sub(r"\.\.\..*\n", " ", continued)
        if fault := _fault(statement, assigned):
            line = code.count("\n", 0, start) + 1
            raise InputError(f"line {line}: {fault}")
        kept.append(f"{_completed(statement)};\n")
    return "".join(kept)


def unit_names(text: str) -> list[str]:
    """The first column of `mpc.gen_name`."""
    if "mpc.gen_name" not in text:
        return []
    table = re.search(rf"mpc\.gen_name\s*=\s*\{{((?:{_STRING}|[^}}])*+)\}}", _without_comments(text))
    return re.findall(r"(?:^|[;\n])[ \t]*'((?:[^'\n]|'')*+)'", table[1]) if table else []


def _completed(statement: str) -> str:
    """With what powerio needs and MATPOWER does not: the version, and columns for angle limits."""
    if statement.startswith("mpc.version"):
        return "mpc.version = '2'"
    field = _FIELD.fullmatch(statement)
    if field and field[1] == "branch" and not field[2]:
        rows = _rows(field[3])
        if rows and len(rows[0]) == matpower.ANGMIN:
            return "mpc.branch = [\n" + "".join(f"{' '.join(cells)} -360 360;\n" for cells in rows) + "]"
    return statement


def _rows(table: str) -> list[list[str]]:
    return [cells for row in re.split(r"[;\n]", table[1:-1].replace(",", " ")) if (cells := row.split())]


def _without_comments(text: str) -> str:
    lines = []
    depth = 0  # of block comments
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
        return _table_fault(name, value) if name in _CODED_COLUMNS else None
    conversion = _CONVERSION.fullmatch(statement)
    if (conversion and conversion[1] in assigned) or _HARMLESS.fullmatch(statement):
        return None
    return f"{statement[:40]!r} is not MATPOWER case data, and code is not run"


def _table_fault(name: str, table: str) -> str | None:
    rows = _rows(table)
    is_ragged = len(set(map(len, rows))) > 1
    for number, cells in enumerate(rows, start=1):
        for column, (meaning, pattern) in _CODED_COLUMNS[name].items():
            if column < len(cells) and not re.fullmatch(pattern, _as_whole(cells[column])):
                return f"row {number} of mpc.{name} has {cells[column]} as its {meaning}"
        if is_ragged and name == "gencost":  # cost rows may differ in length, if each holds just what it counts
            if len(cells) <= matpower.NCOST or len(cells) != _counted_length(cells):
                return f"row {number} of mpc.gencost has {len(cells)} values, which is not what it counts"
        elif len(cells) != len(rows[0]):
            return f"row {number} of mpc.{name} has {len(cells)} values, and row 1 has {len(rows[0])}"
    return None


def _counted_length(cost_row: list[str]) -> float:
    values_per_term = 2 if float(cost_row[matpower.MODEL]) == matpower.PW_LINEAR else 1
    return matpower.COST + float(cost_row[matpower.NCOST]) * values_per_term


def _as_whole(cell: str) -> str:
    """A whole number in plain digits, however it was written. Anything else is left as it is."""
    try:
        return str(int(float(cell))) if float(cell).is_integer() else cell
    except ValueError:
        return cell
