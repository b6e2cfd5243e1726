"""Inputs behind URLs, against a server that stands in for the Hub and for a plain web site."""

import http.server
import json
import random
import re
import threading
import traceback
from collections import Counter
from functools import partial

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import prose

from tokenize_corpus import TokenizeCorpusError, count, encode
from tokenize_corpus.util.errors import without_secrets

COMMIT = "c" * 40


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        if path.startswith("/api/") and "/o/d" not in path:
            self.send_error(404)
            return
        kind = "api" if path.startswith("/api/") else "file"
        server.seen[kind] += 1
        status, headers, body = 200, {}, server.data
        if server.seen[kind] in server.busy_at:
            status, headers, body = 429, {"Retry-After": "7"}, b""
        elif "/tree/" in path:
            entry = {"type": "file", "path": "a b.parquet", "size": len(body), "oid": "1"}
            body = json.dumps([entry]).encode()
        elif kind == "api":
            body = json.dumps({"id": "o/d", "sha": COMMIT}).encode()
        elif path not in ("/a.txt", f"/datasets/o/d/resolve/{COMMIT}/a%20b.parquet"):
            status, body = 404, b""
        elif asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            status, body = 206, body[int(asked[1]) : int(asked[2]) + 1]
            server.seen["bytes"] += len(body)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(work, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.seen, server.busy_at, server.waits, server.data = Counter(), (), [], b""
        monkeypatch.setattr("tokenize_corpus.util.remote.sleep", server.waits.append)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_none")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.HfFileSystem.clear_instance_cache()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        huggingface_hub.HfFileSystem.clear_instance_cache()


def test_parquet_on_the_hub_is_fetched_once_and_patiently(server, model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.first_look._TEXT_BYTES", 1000)
    texts = [f"{text} {random.Random(text).randbytes(200).hex()}" for text in prose(1, 2000)]
    pq.write_table(pa.table({"text": texts}), file := pa.BufferOutputStream(), row_group_size=50)
    server.data, server.busy_at = file.getvalue().to_pybytes(), {1, *range(9, 15)}
    job = partial(count, model=model, workers=1, literal_specials=True)
    assert job("hf://datasets/o/d").tokenizers[0].tokens == job(iter(texts)).tokenizers[0].tokens
    assert server.waits == [7] * 8
    assert server.seen["api"] <= 5
    assert server.seen["bytes"] < 1.2 * len(server.data)


def test_a_url_that_tells_no_version_is_known_by_its_content(server, model):
    job = partial(encode, f"{server.url}/a.txt", "out", model=model, format="bin", workers=1)
    server.data, server.busy_at = b"eins\n" * 9000 + b"zwei\n" + b"eins\n" * 9000, {1, 2}
    assert [job().up_to_date, job().up_to_date] == [False, True]
    assert 7 in server.waits
    server.data = server.data.replace(b"zwei", b"drei")
    with pytest.raises(TokenizeCorpusError, match=r"a\.txt has changed"):
        job()


@pytest.mark.parametrize("password", ["s3cret", "s3c/ret", "s3c@ret", "s3c%2Fret", "s3c#r?et"])
def test_a_password_is_in_no_message(password, server, model):
    url = server.url.replace("://", f"://me:{password}@")
    for name in (f"{url}/gone.txt", url.replace("http", "nope"), f"{url}x/a.txt"):
        with pytest.raises(TokenizeCorpusError) as failure:
            encode(name, "out.txt", model=model, workers=1)
        assert "s3c" not in "".join(traceback.format_exception(failure.value))


def test_what_only_looks_like_a_password_stays():
    for url in ("hf://datasets/o/d@main/a", "http://host:80/a@b", "s3://bucket/a:b@c"):
        assert without_secrets(url) == url
