"""Running the tool, and the oracles: the real libraries, called as the docs say we equal them."""

import bz2
import gzip
import json
import lzma
import os
import random
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model, load_library

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODECS = {".gz": gzip, ".zst": zstd, ".xz": lzma, ".bz2": bz2}
BOM = b"\xef\xbb\xbf"
ROOT = Path(__file__).parent.parent
ARTICLES = ROOT / "examples" / "articles.txt"
TOOL = [sys.executable, "-m", "tokenize_corpus"]
XLMR = "FacebookAI/xlm-roberta-base"
SYMBOLS = ["</s>", "<medium>", "<year>", "<month>"]
TIES = ["xlll", "lll", "0000", "00000", "1111111", ".....", "-----", "wwww", "aaaaa", "ababab"]


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(*arguments, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 100} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([*TOOL, *map(str, arguments)], **options)
    done.stderr = (done.stderr or b"").decode()
    assert done.returncode == status, done.stderr
    return done


def load(model, **options):
    options = TokenizerOptions(model=str(model), **options)
    return load_library(find_model(options), options)


def page(name):
    return (ROOT / name).read_text()


def run_guide(name, languages=()):
    """Runs a page's indented commands, and then its blocks in `languages`. Gives their output."""
    pattern = r"^    ((?:tokenize-corpus|mkdir) (?:.*\\\n)*.*)"
    commands = [["bash", "-c", line] for line in re.findall(pattern, page(name), re.MULTILINE)]
    for language in languages:
        blocks = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
        commands += [[language, "-c", block] for block in blocks]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = ""
    for command in commands:
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"PATH": path}
        )
        assert done.returncode == 0, (command, done.stderr)
        said += done.stdout + done.stderr
    return said


def only_message(stderr):
    """The one line that a failed run prints, beside hints and the progress of a slow machine."""
    (line,) = [line for line in stderr.splitlines() if not re.match("hint:|.* MB/s", line)]
    return line


def wait_until(condition, seconds=100):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return found


def as_pipe(data, name="pipe"):
    os.mkfifo(path := Path(name))
    threading.Thread(target=path.absolute().write_bytes, args=[data], daemon=True).start()
    return path


def json_lines(texts):
    return "".join(f"{json.dumps({'id': i, 'text': t})}\n" for i, t in enumerate(texts)).encode()


def write_files(contents):
    for name, data in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def local_dataset(folder, config, **splits):
    card = f"---\nconfigs:\n- config_name: {config}\n  data_files:\n"
    for name, texts in splits.items():
        card += f"  - split: {name}\n    path: {name}.jsonl\n"
        rows = (json.dumps({"text": text, "meta": {"split": name}}) for text in texts)
        write_files({f"{folder}/{name}.jsonl": "\n".join(rows).encode()})
    Path(folder, "README.md").write_text(f"{card}---\n")


def lines_of(path):
    *lines, last = Path(path).read_bytes().decode().split("\n")
    assert last == ""
    return lines


def fields_of(path):
    return [line.split(" ") if line else [] for line in lines_of(path)]


def ids_of(path):
    return [list(map(int, fields)) for fields in fields_of(path)]


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def fairseq_pieces_model(path):
    """A model that no version of the trainer changes."""
    proto = ModelProto()
    proto.trainer_spec.vocab_size = 10
    proto.normalizer_spec.name = "identity"
    kinds = {"<unk>": 2, "<s>": 3, "</s>": 3}
    for number, piece in enumerate([*kinds, "▁", "▁a", "b", "▁ab", "ü", "#", "1"]):
        proto.pieces.add(piece=piece, score=-number, type=kinds.get(piece, 1))
    Path(path).write_bytes(proto.SerializeToString())
    return path


def wide_tokenizer(path, vocabulary):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(path)
    return path


def escaped(pieces):
    return [
        p.replace(" ", "<0x20>").replace("\r", "<0x0D>").replace("\n", "<0x0A>") for p in pieces
    ]


def prose(seed, lines, most_words=30):
    """Lines of the example's words, with tie-prone runs among them."""
    generator = random.Random(seed)
    words = ARTICLES.read_text().split() + TIES * 5
    return [
        " ".join(generator.choices(words, k=generator.randint(0, most_words))) for _ in range(lines)
    ]


def edited_model(source, target, edit):
    proto = ModelProto.FromString(source.read_bytes())
    edit(proto)
    target.write_bytes(proto.SerializeToString())
    return target


def edited_json(source, target, edit):
    spec = json.loads(source.read_text())
    edit(spec)
    target.write_text(json.dumps(spec))
    return target


class SpmOracle:
    def __init__(self, model, special=(), xlmr=False):
        self.processor = sentencepiece.SentencePieceProcessor(model_file=str(model))
        self.xlmr = xlmr
        size = self.processor.get_piece_size()
        known = {self.processor.id_to_piece(i): self.shift(i) for i in range(size)}
        if xlmr:
            known["<pad>"] = 1
            known.setdefault("<mask>", size + 1)
        self.special = {token: known.setdefault(token, len(known)) for token in special}

    def shift(self, spm_id):
        return {0: 3, 1: 0, 2: 2}.get(spm_id, spm_id + 1) if self.xlmr else spm_id

    def __call__(self, text):
        ids, pieces = [], []
        while True:
            found = [(text.find(token), -len(token), token) for token in self.special]
            at, _, token = min((f for f in found if f[0] >= 0), default=(len(text), 0, None))
            ids += map(self.shift, self.processor.encode(text[:at]))
            pieces += self.processor.encode(text[:at], out_type=str)
            if token is None:
                return ids, pieces
            ids.append(self.special[token])
            pieces.append(token)
            text = text[at + len(token) :]


class HfOracle:
    def __init__(self, model, special=()):
        if str(model).endswith(".model"):
            from transformers import XLMRobertaTokenizer

            self.tokenizer = XLMRobertaTokenizer.from_pretrained(str(model)).backend_tokenizer
        else:
            self.tokenizer = tokenizers.Tokenizer.from_file(str(model))
        self.tokenizer.add_special_tokens(list(special))

    def __call__(self, text):
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.tokens
