PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-peers lint bench install lock clean

demo: install
	mkdir -p out
	$(BIN)/nnbuild build specs/xpn.yaml -o out/xpn.npz
	$(BIN)/nnbuild check out/xpn.npz
	$(BIN)/nnbuild plot out/xpn.npz -o out/xpn.png

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4

# Also loads the exports in Marabou, OMLT and HiGHS; without them those tests are skipped.
test-peers: .venv/peers test

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/peers
	$(BIN)/python -m benchmarks

install: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements/dev.txt
	$(BIN)/pip install -q --no-deps -e .
	touch $@

.venv/peers: .venv/installed requirements/peers.txt
	$(BIN)/pip install -q -r requirements/peers.txt
	touch $@

# Needs uv. The lock files hold for every platform and for Python 3.11 and later.
LOCK := uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) --extra dev -o requirements/dev.txt
	$(LOCK) --extra peers -c requirements/dev.txt -o requirements/peers.txt

clean:
	rm -rf .venv out
