"""Has another tool shuffle tokenized documents, and save them.

usage: shuffle_peer.py NAME SOURCE OUTPUT WORKERS

It runs in that tool's own environment. datatrove reads a folder of nanotron's files, and its merger
has one process. datasets reads what its `save_to_disk` wrote, which the name `arrow` makes from a
folder of Parquet files.
"""

import sys


def datatrove(source: str, target: str) -> None:
    from datatrove.pipeline.tokens import DocumentTokenizerMerger

    DocumentTokenizerMerger(source, target, "shuffled", seed=0, progress=False).run()


def datasets(name: str, source: str, target: str, workers: int) -> None:
    import datasets

    datasets.disable_progress_bars()
    if name == "arrow":
        found = datasets.load_dataset("parquet", data_dir=source, cache_dir=f"{target}.cache")
        found["train"].save_to_disk(target)
    else:
        shuffled = datasets.load_from_disk(source).shuffle(seed=0, keep_in_memory=True)
        shuffled.save_to_disk(target, num_proc=workers)


if __name__ == "__main__":
    name, source, target, workers = sys.argv[1:]
    if name == "datatrove":
        datatrove(source, target)
    else:
        datasets(name, source, target, int(workers))
