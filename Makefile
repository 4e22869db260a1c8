PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-extras lint benchmark pictures

demo: .venv/.train
	$(BIN)/gridzoo train DCOPF --set case=case118_ieee

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# verifiers and openenv cannot be installed together, so each has its own environment.
test-extras: test-verifiers test-openenv

test-%: .venv-%/.ready
	.venv-$*/bin/pytest tests/extras/test_$*.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/python -m tests.benchmarks.speed

RENDER := $(BIN)/gridzoo render
pictures: .venv/.dev
	$(RENDER) EconomicDispatch --policy proportional --seed 1 --out docs/pictures/economic-dispatch.png
	$(RENDER) DCOPF --policy merit-order --set case=case118_ieee --out docs/pictures/dcopf.png
	$(RENDER) N1Security --policy plain-opf --seed 2 --out docs/pictures/n1-security.png
	$(RENDER) MultiperiodDispatch --policy myopic --set difficulty=hard --seed 1 --out docs/pictures/multiperiod.png
	$(RENDER) MultiperiodDispatch --policy rule --set case=rts_gmlc --set score=true --seed 1 --out docs/pictures/multiperiod-on-case.png
	$(RENDER) NodalPricing --policy cheapest-relief --seed 2 --out docs/pictures/nodal-pricing.png
	$(RENDER) GenCoMarket --policy mid-markup --out docs/pictures/market.png
	$(RENDER) GenCoBidding --set firm=5 --set 'storage=[{bus: 3, power_mw: 100, energy_mwh: 400}]' --set score=true --out docs/pictures/market-battery.png
	$(RENDER) UnitCommitment --seed 2 --out docs/pictures/unit-commitment.png
	$(RENDER) NetworkCommitment --policy rule --seed 2 --out docs/pictures/network-commitment.png
	$(RENDER) EmergencyOps --policy nothing --set difficulty=hard --seed 46 --out docs/pictures/emergency-ops.gif

.venv/.train: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[train]"
	touch $@

.venv/.dev: .venv/.train
	$(BIN)/pip install --quiet --editable ".[train,dev]"
	touch $@

.PRECIOUS: .venv-%/.ready
.venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --editable ".[$*]" pytest
	touch $@
