"""pandapower's JSON files, opened by pandapower once all but plain data is taken out.

Its own decoder imports any module that the file names, builds objects from it, and follows paths to other files.
"""

import json
from typing import Any

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.data.cases.tools import tool_reading

_FRAME_KEYS = ("dtype", "index_name", "column_name")  # the decoder passes any other on to pandas
# Objects, results and maps. None bears on a DC-OPF, but that pandapower refuses a net that needs a `characteristic`.
_UNREAD = ("controller", "characteristic", "q_capability_characteristic", "output_writer", "group", "protection")
_UNREAD_ENDINGS = ("_geodata", "_spline")


def is_pandapower_json(content: Any) -> bool:
    return isinstance(content, dict) and content.get("_class") == "pandapowerNet"


def open_pandapower(content: dict[str, Any]) -> Any:
    with tool_reading("pandapower net"):
        entries = content["_object"]
        if isinstance(entries, str):  # as early versions wrote it
            entries = json.loads(entries)
        kept = {
            name: _plain_frame(name, entry) if _is_frame(entry) else _plain(entry)
            for name, entry in entries.items()
            if not (name in _UNREAD or name.startswith(("_", "res_")) or name.endswith(_UNREAD_ENDINGS))
        }
        with needs_extra("pandapower"):
            import pandapower
        net = {"_module": "pandapower.auxiliary", "_class": "pandapowerNet", "_object": kept}
        return pandapower.from_json_string(json.dumps(net), convert=True)


def _is_frame(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("_class") == "DataFrame"


def _plain_frame(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    try:
        table = _plain(json.loads(entry["_object"]))
    except ValueError:
        raise InputError(f"the table {name} is not written out in the file, and other files are not read") from None
    orient = "split" if entry.get("orient") == "split" else "columns"
    if orient == "split" and "geo" in table["columns"]:
        geo = table["columns"].index("geo")
        for row in table["data"]:
            row[geo] = None
    frame = {"_module": "pandas.core.frame", "_class": "DataFrame", "_object": json.dumps(table), "orient": orient}
    return frame | {key: _plain(entry[key]) for key in _FRAME_KEYS if key in entry}


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as plain ones, and any other stored object as None."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "_module" in value:
        return _plain(value.get("_object")) if value["_module"] == "numpy" else None
    return {key: _plain(each) for key, each in value.items()}
