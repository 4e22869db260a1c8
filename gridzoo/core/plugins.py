"""What a layer needs from a later one, such as drawing. `gridzoo/__init__.py` says where each is.

The earlier layer knows only the name, and the code is imported on first use.
"""

from pkgutil import resolve_name
from typing import Any, Literal

Plugin = Literal["draw_frame", "show_frame", "load_policy"]
PLUGINS: dict[Plugin, str] = {}  # "module:function"


def plugin(name: Plugin) -> Any:
    return resolve_name(PLUGINS[name])
