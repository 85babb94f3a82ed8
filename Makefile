# Each target sets up all that it needs in a virtual environment of its own.

PYTHON ?= python3
SOURCES := pyproject.toml CMakeLists.txt $(wildcard native/*/*.*)
BIN := .venv/bin
TORCH := 2.13.0
EXTRAS_TESTS := tests/integrations tests/tensors/backends tests/tables tests/schema \
	tests/loader/test_meshes.py tests/loader/test_distributed.py tests/dataset/test_group.py \
	tests/features/test_tokenize.py tests/features/test_batch.py tests/features/test_candidates.py \
	tests/sources/test_array_record.py tests/sources/test_object_storage.py tests/stats/test_report.py

.PHONY: demo test test-oldest test-transformers4rec test-arm lint docs
.PHONY: sanitize-build sanitize sanitize-threads fuzz bench

demo: .venv-demo/installed
	.venv-demo/bin/feedline demo

test: .venv/installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(EXTRAS_TESTS)

test-transformers4rec: .venv-transformers4rec/installed
	.venv-transformers4rec/bin/pytest tests/integrations/test_transformers4rec*.py

test-arm: .venv/installed
	$(BIN)/python -m tests.on_arm

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $$(find native fuzz -name '*.cpp' -o -name '*.h')

docs: .venv/installed
	$(BIN)/mkdocs build

sanitize-build: .venv/tools
	$(BIN)/python tests/sanitize.py address --build-only

sanitize: .venv/installed
	$(BIN)/python tests/sanitize.py address

sanitize-threads: .venv/installed
	$(BIN)/python tests/sanitize.py thread

fuzz: .venv/installed
	$(BIN)/pip install --quiet atheris
	PATH="$(abspath $(BIN)):$$PATH" python fuzz/run.py $(ONLY)

bench: .venv/installed
	$(BIN)/pip install --quiet py-spy
	$(BIN)/python benchmarks/run.py $(ONLY)

.venv-demo/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv-oldest/installed: $(SOURCES) tests/oldest.py
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) tests/oldest.py > .venv-oldest/requirements.txt
	.venv-oldest/bin/pip install --quiet --editable . --requirement .venv-oldest/requirements.txt
	.venv-oldest/bin/pip install --quiet --no-deps $$($(PYTHON) tests/oldest.py torchrec)
	touch $@

.venv-transformers4rec/installed: $(SOURCES) tests/integrations/transformers4rec.txt
	$(PYTHON) -m venv .venv-transformers4rec
	.venv-transformers4rec/bin/pip install --quiet --editable . \
		--requirement tests/integrations/transformers4rec.txt
	touch $@

.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet cmake nanobind pytest
	touch $@

.venv/installed: .venv/tools $(SOURCES)
ifeq ($(shell uname),Linux)
# The usual build for Linux brings gigabytes of CUDA. uv knows where PyTorch keeps that for CPUs.
	$(BIN)/pip install --quiet torch==$(TORCH)+cpu || { $(BIN)/pip install --quiet uv && \
		$(BIN)/uv pip install --quiet --python $(BIN)/python --torch-backend cpu torch==$(TORCH); } || true
endif
	$(BIN)/pip install --quiet torch==$(TORCH)
	$(BIN)/pip install --quiet --editable '.[test]'
ifeq ($(shell uname),Linux)
	$(BIN)/pip install --quiet tensordict torchmetrics tqdm pyre-extensions
	$(BIN)/pip install --quiet --no-deps torchrec==1.8.0 fbgemm-gpu-cpu==1.8.0
endif
	touch $@
