PYTHON ?= python3
BIN := .venv/bin
DEMO_DIR ?= logdir/demo
DEMO_FLAGS ?=

# For the 1.15 tests: any Python 3.7, on the path or under pyenv.
PYTHON37 ?= $(firstword $(foreach python,python3.7 $(wildcard $(HOME)/.pyenv/versions/3.7*/bin/python),\
	$(shell $(python) -c 'import sys; print(sys.executable)' 2>/dev/null)))

.PHONY: install install-benchmarks demo lint test test-all test-quick

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("error: this needs Python 3.10 or newer. Name one with make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --editable '.[cluster,dev,mos,onnx,singing]'
	touch $@

.venv-tf1/.installed: requirements-tf1.txt
	test -x .venv-tf1/bin/pip || $(PYTHON37) -m venv .venv-tf1
	.venv-tf1/bin/python -m pip install pip==24.0
	.venv-tf1/bin/pip install -r requirements-tf1.txt pytest==7.4.4 pytest-xdist==3.5.0 hypothesis==6.79.4
	touch $@

.venv-players/.installed: tests/requirements-players.txt
	test -x .venv-players/bin/pip || $(PYTHON) -m venv .venv-players
	.venv-players/bin/pip install -r $<
	# The last release of sherpa-onnx that reads text by itself.
	.venv-players/bin/pip install --upgrade --target .venv-players/sherpa-1 'sherpa-onnx<2'
	touch $@

.venv-peer/.installed: benchmarks/requirements-peer.txt
	test -x .venv-peer/bin/pip || $(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install -r $<
	# Without torchaudio, which would replace PyTorch and serves only their command line.
	.venv-peer/bin/pip install --no-deps distillmos==0.9.1 xls-r-sqa==0.1.0
	# Without webrtcvad, of which webrtcvad-wheels is the build that still imports.
	.venv-peer/bin/pip install --no-deps resemblyzer==0.1.4
	touch $@

install-benchmarks: .venv/.installed .venv-peer/.installed
	$(BIN)/pip install --editable '.[benchmarks,cluster,mos,onnx]'

demo: .venv/.installed
	$(BIN)/wavenet train --demo --logdir $(DEMO_DIR) $(DEMO_FLAGS)
	for name in bass clarinet flute; do \
		$(BIN)/wavenet generate $(DEMO_DIR) --speaker $$name --seconds 6 --seed 0 \
			--logdir $(DEMO_DIR) --wav_out_path $(DEMO_DIR)/$$name.wav || exit; \
	done
	@echo "Listen to $(DEMO_DIR)/*.wav, and look at the run with:"
	@echo "  $(BIN)/tensorboard --logdir $(DEMO_DIR)"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-quick: lint
	$(BIN)/pytest -n 2 -m 'not slow and not drill'

SELECTED = not drill
test-all: SELECTED = drill or not drill
test test-all: lint .venv-players/.installed $(if $(PYTHON37),.venv-tf1/.installed)
	$(if $(PYTHON37),.venv-tf1/bin/python -m pytest -n 2 -m 'tf1 and ($(SELECTED))')
	$(BIN)/pytest -n 2 -m '$(SELECTED)'
	$(if $(PYTHON37),,@echo "Skipped the TensorFlow 1.15 tests: no Python 3.7. Name one with make test PYTHON37=...")
