PYTHON ?= python3
BIN := .venv/bin
KERNEL := $(wildcard tokenize_corpus/native/*.h tokenize_corpus/native/*.cpp)
INSTALLED := .venv/.installed

.PHONY: setup demo test test-install lint format

setup: $(INSTALLED)

# Installing also compiles the kernel, so it is redone when the C++ changes.
$(INSTALLED): pyproject.toml setup.py $(KERNEL)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	rm -f tokenize_corpus/native/*.so
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	mkdir -p build/demo
	$(BIN)/python examples/train_model.py examples/articles.txt build/demo/swiss.model
	cp examples/articles.txt build/demo/in.txt
	cd build/demo && ../../$(BIN)/tokenize-corpus --backend spm --model swiss.model in.txt out.txt
	head -n 1 build/demo/out.txt

test: setup
	$(BIN)/pytest

test-install: setup
	$(BIN)/pytest -m install

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(KERNEL)
	$(CXX) -std=c++17 -O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror \
		$$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g') \
		-c tokenize_corpus/native/bindings.cpp -o /dev/null

format: setup
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(KERNEL)
