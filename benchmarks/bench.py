"""One tokenizer on one corpus, as every part of the benchmark runs it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from measuring import Run, measure, script, tool

XLMR = "FacebookAI/xlm-roberta-base"
GPT2 = "openai-community/gpt2"
MATCH_SPECIALS = "--match-specials"
MODEL_FILES = {"spm": "sentencepiece.bpe.model", "hf": "tokenizer.json"}


@dataclass(frozen=True)
class Bench:
    name: str
    corpus: Path
    backend: str
    model: str
    workers: int
    rounds: int
    scratch: Path
    pattern: str | None = None
    engine: str = "auto"
    # To save time, the reference among the peers may take only one record in this many.
    reference_step: int = 1

    @property
    def output(self) -> Path:
        return self.scratch / "tool" / "out"

    def baseline(self, output: Path) -> Run:
        output.unlink(missing_ok=True)
        pool = script("library_pool")
        return measure(pool, self.backend, self.model, self.corpus, output, self.workers)

    def tool(self, output_format: str, *inputs: Path, name: str = "out") -> Run:
        return tool(*self.prepare(output_format, *inputs, name=name))

    def prepare(self, output_format: str, *inputs: Path, name: str = "out") -> list[object]:
        """Clear the last output away, and return the tool's arguments."""
        self.clear()
        options = ["--backend", self.backend, "--model", self.model, "--workers", self.workers]
        options += ["--engine", self.engine, *(["--pattern", self.pattern] if self.pattern else [])]
        # The libraries and the peers all turn a control token in the text into its id.
        options += [MATCH_SPECIALS] * (self.backend == "hf")
        paths = [*(inputs or [self.corpus]), self.output.with_name(name)]
        return ["--format", output_format, *options, *paths]

    def clear(self) -> None:
        shutil.rmtree(self.output.parent, ignore_errors=True)
        self.output.parent.mkdir()


def hub_model(repository: str, backend: str) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, MODEL_FILES[backend])
