"""PowerModels' and Surge's JSON, which powerio reads, as MATPOWER's tables."""

from typing import Any

import powerio

from gridzoo.core.errors import InputError
from gridzoo.data.cases.matpower import GS, PD, tables_of

_CHECKED_FORMATS = ("powermodels-json", "surge-json")


def read_other(source: Any, **how: Any) -> dict[str, Any]:
    """Any other format that powerio knows is refused for what it lacks."""
    try:
        module: Any = powerio.parse(source, **how)
    except (powerio.PowerIOError, ValueError) as error:
        raise InputError(f"not a readable grid file: {' '.join(str(error).split()):.300}") from None
    network = module.value
    if type(network).__name__ != "BalancedNetwork":
        raise InputError(f"it holds a {type(network).__name__}, and not one transmission grid")
    if not any(unit["cost"] for unit in network.generators):
        raise InputError("the case has no generator costs, so it has no optimal dispatch")
    if network.source_format not in _CHECKED_FORMATS:
        raise InputError(f"the {network.source_format} format is not read: save the case as MATPOWER")
    unread = {
        "DC lines": network.hvdc,
        "storage": network.storage,
        "switches": network.switches,
        "three-winding transformers": network.transformers_3w,
    }
    for name, elements in unread.items():
        if any(each.get("in_service", each.get("closed", True)) for each in elements):
            raise InputError(f"the case has {name}, which gridzoo does not read from {network.source_format}")
    tables = tables_of(module)
    row = {bus["id"]: number for number, bus in enumerate(network.buses)}
    for elements, key, column in ((network.loads, "p", PD), (network.shunts, "g", GS)):
        tables["bus"][:, column] = 0  # powerio counts those that are out of service too
        for each in elements:
            if each["in_service"]:
                tables["bus"][row[each["bus"]], column] += each[key]
    return tables
