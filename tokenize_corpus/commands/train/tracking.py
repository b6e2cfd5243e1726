"""Logs a trained tokenizer to Weights & Biases."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenize_corpus.util.errors import OutputError
from tokenize_corpus.util.remote import cause_of


def log_artifact(
    project: str, aliases: Sequence[str], name: str, files: Sequence[Path], report: dict[str, Any]
) -> None:
    import wandb

    # System statistics are of no use for so short a run, and would describe the user's machine.
    quiet = {"x_disable_stats": True, "x_disable_meta": True, "x_disable_machine_info": True}
    try:
        with wandb.init(
            project=project,
            job_type="train-tokenizer",
            config=report["settings"],
            reinit="create_new",
            settings=wandb.Settings.model_validate({"silent": True, "console": "off", **quiet}),
        ) as run:
            legal_name = re.sub(r"[^A-Za-z0-9_.-]", "-", name)
            artifact = wandb.Artifact(legal_name, type="tokenizer", metadata=report)
            for path in files:
                artifact.add_file(str(path))
            run.log_artifact(artifact, aliases=list(aliases))
    except Exception as error:  # The client's errors have no one base.
        cause = cause_of(error)
        raise OutputError(
            f"the tokenizer is saved in {files[0].parent}, but wandb did not take it: {cause}. "
            "Check the project and your login, and upload it with: wandb artifact put"
        ) from error
