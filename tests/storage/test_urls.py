"""Inputs and outputs behind URLs, on an S3 server and a web server that run on 127.0.0.1."""

import http.server
import itertools
import os
import re
import socket
import subprocess
import sys
import threading
import tracemalloc
from functools import partial
from pathlib import Path

import pytest
from clusters import content_of, local_cluster
from support import only_message, run, snapshot, wait_until, write_files

from tokenize_corpus import (
    InputError,
    OutputError,
    TokenDataset,
    UsageError,
    VerificationError,
    decode,
    encode,
    inspect,
    mix,
    verify,
)
from tokenize_corpus.storage.stores import ObjectStore, store_at
from tokenize_corpus.util import remote

SECRET = "dummy-secret-key"
BUCKETS = (f"bucket-{number}" for number in itertools.count())


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))


@pytest.fixture(scope="module")
def s3():
    import s3fs

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }

    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT) as moto:
            try:
                wait_until(is_up, seconds=100)
                yield s3fs.S3FileSystem(use_listings_cache=False)
            finally:
                moto.kill()


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := next(BUCKETS))
    return f"s3://{name}"


def upload(s3, folder, url):
    for name, data in snapshot(folder).items():
        s3.pipe_file(f"{url}/{name}", data)


def download(s3, url, folder):
    top = url.removeprefix("s3://")
    write_files({folder + name.removeprefix(top): s3.cat_file(name) for name in s3.find(url)})
    return folder


class Web(http.server.BaseHTTPRequestHandler):
    """Serves the working folder by ranges. It first answers with each of `server.statuses`."""

    def do_HEAD(self):
        self.answer(send=False)

    def do_GET(self):
        self.answer(send=True)

    def answer(self, send):
        self.server.requests += 1
        self.server.asked_for = self.path
        data = Path(self.path.partition("?")[0][1:]).read_bytes()
        asked = self.server.ranges and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if asked:
            data = data[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(next(self.server.statuses, 0) or (206 if asked else 200))
        self.send_header("ETag", "1")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if send:
            self.server.sizes.append(len(data))
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(work, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Web) as server:
        server.statuses, server.sizes, server.requests, server.ranges = iter(()), [], 0, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_inputs_in_s3_are_read_as_those_on_a_disk(mixed_inputs, s3, bucket, model):
    write_files({"d/.hidden": b"nein\n", "d/mit Lücke.txt": b"ja\n"})
    encode("d/a.txt", "d/ours.txt", model=model)
    upload(s3, "d", f"{bucket}/d")
    for name in ("d", "d/", "d/*.jsonl", "d/**/*.gz", "d/rows.parquet", "d/c*"):
        encode(name, "near.txt", model=model)
        encode(f"{bucket}/{name}", "far.txt", model=model, chunk_size="8kB")
        assert Path("far.txt").read_bytes() == Path("near.txt").read_bytes() != b""
    assert verify("far.txt", deep=True).deep


@pytest.mark.slow
def test_shards_in_s3_are_those_on_a_disk_by_every_way(corpus, s3, bucket, model):
    s3.put_file("in.txt", f"{bucket}/in.txt")
    options = {"model": model, "format": "fairseq", "shard_size": "20kB", "workers": 2}
    job = partial(encode, f"{bucket}/in.txt", **options)
    job("out")
    assert job(f"{bucket}/here/out").manifest == f"{bucket}/here/out/.manifest.json"
    job(f"{bucket}/array/out", task="1/2")
    with pytest.raises(VerificationError, match=r"planned shards are missing \(0\)"):
        verify(f"{bucket}/array/out")
    assert job(f"{bucket}/array/out").resumed_bytes
    with local_cluster(1) as client:
        job(f"{bucket}/dask/out", scheduler=client)
    for way in ("here", "array", "dask"):
        assert content_of(download(s3, f"{bucket}/{way}/out", way)) == content_of("out")
    assert verify(f"{bucket}/dask/out", deep=True).records == len(corpus)
    assert job(f"{bucket}/dask/out").up_to_date
    assert not any(SECRET.encode() in data for data in snapshot("dask").values())


def test_what_is_in_s3_is_guarded_and_verified(corpus, s3, bucket, model):
    job = partial(encode, "in.txt", f"{bucket}/out", model=model, format="parquet")
    first, *_ = job(shard_size="30kB").files
    with pytest.raises(UsageError, match="another job"):
        job()
    s3.pipe_file(first, s3.cat_file(first)[::-1])
    with pytest.raises(VerificationError, match="another checksum"):
        verify(f"{bucket}/out")
    assert len(job(overwrite=True).files) == len(s3.find(f"{bucket}/out")) - 1 == 1


def test_a_commit_cut_off_in_s3_leaves_no_manifest(corpus, s3, bucket, model, monkeypatch):
    job = partial(encode, "in.txt", model=model, format="bin", shard_size="20kB")
    real = ObjectStore.move

    def cut_off(store, name, new_name):
        if "00001" in new_name:
            raise KeyboardInterrupt
        real(store, name, new_name)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ObjectStore, "move", cut_off)
        job(f"{bucket}/out")
    assert not s3.exists(f"{bucket}/out/.manifest.json")
    assert job(f"{bucket}/out").unpacked_bytes == 0
    job("out")
    assert content_of(download(s3, f"{bucket}/out", "far")) == content_of("out")


def test_an_object_that_changes_stops_the_run(corpus, s3, bucket, model):
    s3.pipe_file(url := f"{bucket}/in.txt", text := Path("in.txt").read_bytes())
    with pytest.raises(InputError, match="changed while it was being read"):
        encode(url, "out.txt", model=model, progress=lambda _: s3.pipe_file(url, text.swapcase()))


def test_what_is_not_there_or_not_possible(corpus, bucket, model):
    job = partial(encode, model=model, format="bin")
    with pytest.raises(InputError, match="txt names no file"):
        job(f"{bucket}/nothing.txt", "out")
    with pytest.raises(OutputError, match="bucket is not there"):
        job("in.txt", "s3://no-such-bucket/out")
    with pytest.raises(UsageError, match="would be one file"):
        job("in.txt", f"{bucket}/out.bin")
    with pytest.raises(UsageError, match="no kind of URL"):
        job("ss3://bucket/in.txt", "out")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_plain_file_is_read_by_ranges_where_there_are_any(web, corpus, model, ranges):
    web.ranges = ranges
    Path("in.txt").write_bytes(Path("in.txt").read_bytes() * 20)
    encode(f"{web.url}/in.txt", "far.txt", model=model, chunk_size="100kB")
    encode("in.txt", "near.txt", model=model)
    assert Path("far.txt").read_bytes() == Path("near.txt").read_bytes()
    assert (max(web.sizes) < Path("in.txt").stat().st_size / 2) == ranges


def test_a_share_reads_only_its_row_groups(web, model):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [os.urandom(500).hex() for _ in range(1200)]
    pq.write_table(pa.table({"text": rows}), "in.parquet", row_group_size=100)
    options = {"model": model, "format": "bin", "shard_size": "100kB", "workers": 1}
    assert encode(f"{web.url}/in.parquet", "out", task="5/20", **options).records == 100
    assert sum(web.sizes) < Path("in.parquet").stat().st_size / 2


def test_passing_errors_are_tried_again_but_not_for_ever(web, corpus, model):
    job = partial(encode, f"{web.url}/in.txt", "out.txt", model=model)
    web.statuses = iter([503, 503, 0, 500, 429])
    assert job().records == len(corpus)
    for status, message, most in [(503, "Check the network", 8), (403, "credentials", 2)]:
        web.statuses, web.requests = itertools.repeat(status), 0
        with pytest.raises(InputError, match=message):
            job()
        assert 0 < web.requests <= most


def test_secrets_in_a_url_are_told_nowhere(web, corpus, model):
    url = web.url.replace("//", f"//reader:{SECRET}@") + f"/in.txt?signature={SECRET}"
    said = run("--model", model, "--format", "parquet", "--provenance", url, "out").stderr
    assert f"{web.url}/in.txt".encode() in snapshot("out")[".manifest.json"]
    web.statuses = iter([0, 403])
    failure = run("--model", model, url, "out.txt", status=1).stderr
    assert only_message(failure).count(f"{web.url}/in.txt")
    web.statuses = iter([0, 403])
    said += failure + run("--model", model, "--debug", url, "out.txt", status=1).stderr
    said += run("--model", model, "in.txt", url, status=2).stderr
    assert SECRET not in said
    assert not any(SECRET.encode() in data for data in snapshot(".").values())


def test_a_signed_url_is_sent_as_it_was_given(web, corpus, model):
    path = "/in.txt?credential=a%2Fb%2F20260101&signature=c%2Bd%3D%7E"
    assert encode(web.url + path, "out.txt", model=model).records == len(corpus)
    assert web.asked_for == path


def test_two_colons_in_a_key_are_part_of_it(corpus, s3, bucket, model):
    s3.put_file("in.txt", f"{bucket}/de::news.txt")
    encode(f"{bucket}/de::news.txt", f"{bucket}/de::out", model=model, format="bin")
    assert s3.exists(f"{bucket}/de::out/.manifest.json")
    assert verify(f"{bucket}/de::out", deep=True).records == len(corpus)


@pytest.mark.parametrize("output_format", ["megatron", "parquet"])
def test_an_output_behind_a_url_is_read_back(output_format, right_ids, bucket, model):
    options = {"model": model, "format": output_format, "eos": True, "shard_size": "20kB"}
    for output in ("out", url := f"{bucket}/out"):
        encode("in.txt", output, **options)
    rows = TokenDataset(url)
    assert [row.tolist() for row in rows] == right_ids
    assert rows[-3].tolist() == right_ids[-3]
    assert list(decode(url)) == list(decode("out"))
    assert inspect(url).lengths == inspect("out").lengths


def test_an_upload_that_is_tried_again_is_whole(corpus, model, monkeypatch):
    tries = itertools.count()

    def put_file(system, source, target):
        # As on macOS, where /dev/fd/N shares its position with the descriptor N.
        data = os.read(int(Path(source).name), 1 << 20)
        if next(tries) % 2 == 0:
            raise ConnectionError
        system.pipe_file(target, data)

    monkeypatch.setattr("fsspec.implementations.memory.MemoryFileSystem.put_file", put_file)
    encode("in.txt", "memory://retried/out", model=model, format="bin", workers=1)
    assert verify("memory://retried/out").records == len(corpus)


def test_a_large_shard_is_uploaded_in_bounded_memory(s3, bucket):
    store, block = store_at(bucket, bucket), os.urandom(1 << 20)
    store.create("small").write_all([block])
    tracemalloc.start()
    try:
        entry = store.create("large").write_all([block] * 120)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 80 << 20
    assert store.checksum_of(entry) and s3.info(f"{bucket}/large")["size"] == 120 << 20


def test_no_usable_temporary_folder(corpus, model, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "missing")
    with pytest.raises(OutputError, match="Set TMPDIR"):
        encode("in.txt", "memory://scratch/out", model=model, format="bin")


def test_a_mix_of_a_whole_bucket_and_a_foreign_prefix(s3, bucket, corpus, model):
    encode("in.txt", "ours", model=model, format="megatron", eos=True, workers=1)
    upload(s3, "ours", bucket)
    encode(iter(corpus[::-2]), "theirs.bin", model=model, format="megatron", literal_specials=True)
    Path("theirs.bin.manifest.json").unlink()
    for name in ("theirs.bin", "theirs.idx"):
        s3.put_file(name, f"{bucket}/other/{name}")
    options = {"model": model, "split": "valid=0.2", "workers": 1}
    mix(["a=ours", "b=theirs"], "right", **options)
    mix([f"a={bucket}", f"b={bucket}/other/theirs"], f"{bucket}/out", **options)
    found, right = snapshot(download(s3, f"{bucket}/out", "found")), snapshot("right")
    assert found.keys() == right.keys()
    assert all(found[name] == right[name] for name in right if "manifest" not in name)
