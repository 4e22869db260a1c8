"""The numbers that ship with gridzoo. `NOTICE.md` credits them."""

from pathlib import Path

DATA_FOLDER = Path(__file__).parent
