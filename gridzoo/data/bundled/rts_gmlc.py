"""RTS-GMLC as a `Network`, with every hour of 2020. `extract.py` writes the arrays, and says what it chose."""

import numpy as np

from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.grid.from_tables import COLUMNS
from gridzoo.grid.network import Network
from gridzoo.grid.series import Series, Varying

STEP_MW = 0.1  # series are stored, and held, as whole numbers of these


def rts_gmlc_network() -> Network:
    with np.load(DATA_FOLDER / "rts_gmlc_network.npz") as file:
        arrays = dict(file)

    def table(title: str) -> dict[str, list[object]]:
        keys = {column: f"{title}.{column}" for column in ("name", *COLUMNS[title])}
        return {column: arrays[key].tolist() for column, key in keys.items() if key in arrays}

    units = table("units")
    units["cost_curve"] = [None if np.isnan(points).any() else points for points in arrays["units.cost_curve"]]
    others = {title: table(title) for title in ("buses", "lines", "links", "storage")}
    network = Network.from_tables(name="rts_gmlc", units=units, **others)

    region = arrays["region"]
    share = network.load_mw / np.bincount(region, network.load_mw)[region]
    plants = arrays["plants"]

    def year(run: str) -> dict[str, Varying]:
        return {
            "load_mw": Varying(arrays[f"{run}.load"], np.arange(network.n_buses), region, STEP_MW * share),
            "pmax_mw": Varying(arrays[f"{run}.plants"], plants, np.arange(len(plants)), np.full(len(plants), STEP_MW)),
        }

    time = np.arange("2020", "2021", dtype="datetime64[h]").astype("datetime64[s]")
    hours = np.ones(len(time))
    return network.with_series(Series(time, hours, hours, year("REAL_TIME"), year("DAY_AHEAD")))
