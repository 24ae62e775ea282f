PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
# Generated code refuses runtimes older than its generator, so the generator stays old, and
# therefore in an environment of its own.
GENERATOR := grpcio-tools==1.62.3
# The descriptor set keeps the .proto's comments, which the OpenAPI document quotes.
PROTOC = .venv-protoc/bin/python -m grpc_tools.protoc -Iproto --python_out=$(1) --pyi_out=$(1) \
	--grpc_python_out=$(1) --descriptor_set_out=$(1)/nearword/v1/nearword.binpb \
	--include_source_info nearword/v1/nearword.proto

WORKERS ?= 2
# Idle BLAS and OpenMP threads spin by default, which takes the cores from the other worker.
PYTEST = OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive $(BIN)/pytest -n $(WORKERS)
# Tests on small data, which download nothing and need no other program.
QUICK := tests/cli tests/index/storage tests/index/search/test_scan.py \
	tests/index_builder/reading/test_formats.py tests/index_builder/test_versions.py \
	tests/interfaces/test_queries.py tests/server/grpc tests/project/test_docstrings.py

.PHONY: demo test quick kernels lint proto lock bench soak

demo: .venv/.package
	@$(BIN)/nearword demo

test: lint kernels
	$(PYTEST)

quick: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(PYTEST) -q $(QUICK)

# Or both workers, and the servers that they start, would compile the same kernels side by side.
kernels: .venv/.dev
	$(BIN)/python deploy/compile_kernels.py

lint: .venv/.dev .venv-protoc/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	@out=$$(mktemp -d) && trap 'rm -r $$out' EXIT && mkdir -p $$out/nearword/v1 && \
	$(call PROTOC,$$out) && \
	for file in $$out/nearword/v1/*; do \
		cmp $$file proto/nearword/v1/$${file##*/} || { echo "Stale code: run make proto"; exit 1; }; \
	done

proto: .venv-protoc/.ready
	$(call PROTOC,proto)

bench: .venv/.bench .venv-protoc/.ready
	.venv-protoc/bin/python -m grpc_tools.protoc -I. --python_out=. --grpc_python_out=. \
		benchmarks/plain.proto
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(ARGS)

lock: .venv/.package
	$(BIN)/python $(INSTALL) uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header \
		--no-annotate --all-extras pyproject.toml requirements-dev.in -o requirements-dev.txt

.venv/.package: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -c requirements-dev.txt -e .
	@touch $@

.venv/.dev: .venv/.package
	$(BIN)/python $(INSTALL) -r requirements-dev.txt
	@touch $@

.venv/.bench: .venv/.dev benchmarks/requirements.txt
	$(BIN)/python $(INSTALL) -c requirements-dev.txt -r benchmarks/requirements.txt
	@touch $@

.venv-protoc/.ready: Makefile
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/python $(INSTALL) $(GENERATOR)
	@touch $@
