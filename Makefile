PYTHON ?= python3
BIN := .venv/bin
KERNEL := $(wildcard tokenize_corpus/native/*.h tokenize_corpus/native/*.cpp)
INSTALLED := .venv/.installed
TRAINERS := .venv/trainers

.PHONY: setup demo test test-install test-trainers lint format

setup: $(INSTALLED)

# Installing also compiles the kernel, so it is redone when the C++ changes.
$(INSTALLED): pyproject.toml setup.py $(KERNEL)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	rm -f tokenize_corpus/native/*.so
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	mkdir -p build/demo
	$(BIN)/tokenize-corpus train --backend spm --algorithm unigram --vocab-size 350 \
		--character-coverage 1 --special-token '</s>' --special-token '<medium>' \
		--special-token '<year>' --special-token '<month>' \
		--overwrite examples/articles.txt build/demo/swiss
	cp build/demo/swiss/spm.model build/demo/swiss.model
	cp examples/articles.txt build/demo/in.txt
	cd build/demo && ../../$(BIN)/tokenize-corpus --backend spm --model swiss.model in.txt out.txt
	head -n 1 build/demo/out.txt

test: setup
	$(BIN)/pytest

test-install: setup
	$(BIN)/pytest -m install

# Apart from the rest, so that every other test shows that the tool works without torch.
$(TRAINERS): | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --target $@ torch==2.13.0 megatron-core==0.16.1

test-trainers: setup $(TRAINERS)
	PYTHONPATH=$(CURDIR)/$(TRAINERS) $(BIN)/pytest -m trainers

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
