PYTHON ?= python3
BIN := .venv/bin
KERNEL := $(wildcard $(addprefix tokenize_corpus/kernel/,*.cpp *.h */*.h))
INSTALLED := .venv/.installed
TRAINERS := .venv/trainers
LOWEST := build/lowest

SANITIZED := build/sanitized
SANITIZED_MODULES := $(patsubst tokenize_corpus/kernel/%.cpp,$(SANITIZED)-modules/_%.so,$(filter %.cpp,$(KERNEL)))
KERNEL_TESTS := $(addprefix tests/engine/,test_fast_engine.py test_word_engine.py) \
	tests/commands/mix/test_removal.py tests/commands/train/test_fast_trainer.py
FUZZ_TESTS := $(addprefix tests/engine/,test_fuzzing.py test_drawn_tokenizers.py test_scanning.py)
# Three processes share the suite, since many tests wait for the disk. The last takes all the rest.
PART_1 := tests/engine tests/tokenizer tests/chat tests/formats
PART_2 := tests/commands tests/cli tests/inputs
FUZZ_SECONDS ?= 40

.PHONY: setup demo test test-part-1 test-part-2 test-part-3 test-slow test-sanitized fuzz test-install test-trainers test-lowest lint format

setup: $(INSTALLED)

# Installing also compiles the kernel, so it is redone when the C++ changes.
$(INSTALLED): pyproject.toml setup.py $(KERNEL)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	rm -f tokenize_corpus/kernel/*.so
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q tokenize_corpus
	touch $@

demo: setup
	mkdir -p build/demo
	$(BIN)/tokenize-corpus train --backend spm --algorithm unigram --vocab-size 350 \
		--special-token '</s>' --special-token '<medium>' \
		--special-token '<year>' --special-token '<month>' \
		--overwrite examples/articles.txt build/demo/swiss
	cp build/demo/swiss/spm.model build/demo/swiss.model
	cp examples/articles.txt build/demo/in.txt
	cd build/demo && ../../$(BIN)/tokenize-corpus --backend spm --model swiss.model in.txt out.txt
	head -n 1 build/demo/out.txt

test: setup
	$(MAKE) --jobs 3 --keep-going --output-sync --no-print-directory test-part-1 test-part-2 test-part-3

test-part-1 test-part-2: test-part-%:
	$(BIN)/pytest -q $(PART_$*)

test-part-3:
	$(BIN)/pytest -q $(addprefix --ignore=,$(PART_1) $(PART_2))

test-slow: setup
	$(BIN)/pytest -q -m slow

$(SANITIZED)-modules/_%.so: tokenize_corpus/kernel/%.cpp $(KERNEL) | $(INSTALLED)
	mkdir -p $(@D)
	$(CXX) -std=c++17 -O1 -g1 -ffp-contract=off -fPIC -shared -fvisibility=hidden \
		-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS \
		$$($(BIN)/python -m pybind11 --includes) $< -o $@

# A copy of the package gets those modules. A report goes straight to the terminal, hence -s.
define sanitized_pytest
	rm -rf $(SANITIZED) && mkdir $(SANITIZED) && cp -R tokenize_corpus $(SANITIZED)
	rm -f $(SANITIZED)/tokenize_corpus/kernel/*.so
	cp $(SANITIZED_MODULES) $(SANITIZED)/tokenize_corpus/kernel/
	SANITIZED=1 RUST_BACKTRACE=0 PYTHONPATH=$(CURDIR)/$(SANITIZED) ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		$(1) $(BIN)/pytest -q -s --timeout 0
endef

test-sanitized: setup $(SANITIZED_MODULES)
	$(call sanitized_pytest) $(KERNEL_TESTS) $(FUZZ_TESTS) -k 'not (xlmr or hub or every_character)'

fuzz: setup $(SANITIZED_MODULES)
	$(call sanitized_pytest,FUZZ_SECONDS=$(FUZZ_SECONDS)) $(FUZZ_TESTS)

test-install: setup
	$(BIN)/pytest -m install

# Apart from the rest, so that every other test shows that the tool works without torch.
# The packages of the second line come without their dependencies, most of which no test needs.
$(TRAINERS)/olmo_core: | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --upgrade --target $(TRAINERS) \
		torch==2.13.0 megatron-core==0.16.1 datatrove==0.10.1 duckdb==1.5.6 google-cloud-storage
	$(BIN)/python -m pip install --quiet --no-deps --target $(TRAINERS) \
		trl==1.20.0 accelerate==1.16.0 ai2-olmo-core==3.0.0 \
		cached-path dataclass-extensions importlib_resources bettermap \
		llama-models==0.3.0 mistral-common==1.13.1 qwen-agent==0.0.34 \
		pillow pydantic-extra-types pycountry

test-trainers: setup $(TRAINERS)/olmo_core
	PYTHONPATH=$(CURDIR):$(abspath $(TRAINERS)) $(BIN)/pytest -m trainers

# These are the Hugging Face libraries, each at the lower bound that pyproject.toml gives it.
$(LOWEST): pyproject.toml | $(INSTALLED)
	rm -rf $@
	$(BIN)/python -m pip install --quiet --no-deps --target $@ \
		$$(sed -En 's/^ *"(huggingface_hub|tokenizers|transformers)>=([0-9.]+).*/\1==\2/p' $<)

# The first run compares with today's libraries. In the second, the engines must equal the lowest.
test-lowest: setup $(LOWEST)
	LOWEST=$(CURDIR)/$(LOWEST) $(BIN)/pytest -q -m lowest tests/test_lowest_versions.py
	PYTHONPATH=$(CURDIR):$(CURDIR)/$(LOWEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest -q -p pytest_timeout \
		tests/engine/test_word_engine.py tests/tokenizer/test_hub.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(KERNEL)
	for source in $(filter %.cpp,$(KERNEL)); do $(CXX) -std=c++17 -O2 \
		-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror \
		$$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g') \
		-c $$source -o /dev/null || exit; done

format: setup
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/python tests/options_page.py
	$(BIN)/clang-format -i $(KERNEL)
