VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt --build-constraints constraints.txt
# Wheels only: a library with none for this platform should fail at once, not after minutes of compiling.
WHEELS := --only-binary :all: --compile-bytecode
SOURCE := src flows tasks

.PHONY: demo install install-chronos test lint check-install pins FORCE

demo: install
	$(BIN)/siftcast demo

install: .venv/libraries build/linked

install-chronos: install
	$(INSTALL) --only-binary :all: -r pyproject.toml --extra chronos

# One thread a worker: LightGBM's idle threads spin, and would starve the other workers.
test: install .venv/tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: install .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy $(SOURCE)
	$(BIN)/lint-imports

# The wheel, with only the dependencies that it declares, must run the demo away from the checkout. So must HEAD by URL.
check-install: install
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(BIN)/uv build --quiet --python $(BIN)/python --build-constraints constraints.txt --out-dir "$$place"; \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$place/venv"; \
	$(BIN)/uv pip install --quiet --python "$$place/venv" --only-binary :all: -c constraints.txt "$$place"/*.whl; \
	mkdir "$$place/empty"; cd "$$place/empty"; ../venv/bin/siftcast demo; \
	$(CURDIR)/$(BIN)/uv pip install --quiet --python ../venv --no-deps --reinstall "git+file://$(CURDIR)@$$(git -C $(CURDIR) rev-parse HEAD)"; \
	../venv/bin/siftcast demo > /dev/null

# After a change of dependencies. To move every pin to its newest release: make pins ARGS=--upgrade
pins: .venv/python-$(VERSION)
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python $(BIN)/python --no-annotate \
		--custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

# The version is in the marker's name, so a .venv of any other Python is made again.
.venv/python-$(VERSION):
	@set -e; python=$$(sh deployments/find-python.sh $(VERSION) "$(PYTHON)"); \
	echo "Making .venv with $$python"; "$$python" -m venv --clear .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary :all: -c constraints.txt uv
	@touch $@

.venv/libraries: pyproject.toml constraints.txt .venv/python-$(VERSION)
	@echo "Installing libraries into .venv"
	@$(INSTALL) $(WHEELS) -r pyproject.toml
	@touch $@

.venv/tools: .venv/libraries
	@echo "Installing test tools into .venv"
	@$(INSTALL) $(WHEELS) -r pyproject.toml --extra dask --extra dev
	@touch $@

# flows/ and tasks/ join the package through a tree of links in build/, made again when a file comes or goes.
build/linked: build/files .venv/libraries
	@$(INSTALL) --no-deps --reinstall --config-setting editable_mode=strict --editable .
	@$(BIN)/python -m compileall -q build/__editable__*
	@touch $@

build/files: FORCE
	@mkdir -p build
	@find $(SOURCE) -name __pycache__ -prune -o -type f -print | sort > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
