"""A failure gives one message and its status, and leaves no process and nothing half done."""

import os
import resource
import signal
import stat
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import TOOL, edited_json, edited_model, only_message, run, snapshot, wait_until

from tokenize_corpus import encode

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 5069051\n"
OUTPUTS = {"file": ["out.txt"], "folder": ["--format", "parquet", "--shard-size", "9kB", "out"]}


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def has_counted_a_part():
    """A second shard, or so many bytes, show that the first part is behind the run."""
    sizes = [path.stat().st_size for path in Path().rglob("*.unfinished.work-2/0/*.[0-9]")]
    return len(sizes) > 1 or sum(sizes) > 8000


@pytest.fixture(params=OUTPUTS)
def output(request, corpus, model):
    """The arguments that name an output, which holds an earlier result."""
    run("--model", model, "in.txt", *OUTPUTS[request.param])
    return ["--overwrite", *OUTPUTS[request.param]]


@pytest.fixture
def mid_run(output, work, model):
    """A run that has written a part and waits for more input, its workers, and the files before."""
    before = snapshot(work)
    command = [*TOOL, "--model", model, "--workers", "2", "--chunk-size", "1kB", "--eos", "-"]
    command += ["--literal-specials"]  # Or else it would wait for a MB, to look for control tokens.
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *output], **pipes, start_new_session=True) as process:
        try:
            process.stdin.write(Path("in.txt").read_bytes())
            process.stdin.flush()
            wait_until(has_counted_a_part)
            workers = psutil.Process(process.pid).children()
            assert len(workers) == 2
            yield process, workers, before
        finally:
            process.kill()


def message_at_exit(process, status):
    assert process.wait(timeout=60) == status
    return only_message(process.stderr.read().decode())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_a_killed_worker(number, mid_run, work):
    process, workers, before = mid_run
    workers[0].rlimit(psutil.RLIMIT_CORE, (0, 0))
    workers[0].send_signal(number)
    assert f"killed by signal {number.value}" in message_at_exit(process, 1)
    assert not any(map(is_running, workers))
    assert snapshot(work) == before


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interruption(number, status, send, mid_run, work):
    process, workers, before = mid_run
    send(process.pid, number)
    assert message_at_exit(process, status).startswith("interrupted. A pipe cannot resume")
    assert not any(map(is_running, workers))
    assert snapshot(work) == before


def test_a_killed_parent(mid_run, output, work, model):
    process, workers, before = mid_run
    # Stopped workers stand for ones that are deep in a long record.
    for worker in workers:
        worker.suspend()
    process.kill()
    wait_until(lambda: not any(map(is_running, workers)))
    after = snapshot(work)
    assert before.items() <= after.items()
    assert all(".unfinished." in name for name in after.keys() - before.keys())
    again = run("--model", model, "-", *output, input=Path("in.txt").read_bytes())
    assert "A pipe cannot resume, so this one started again" in again.stderr
    run("--model", model, "in.txt", *output)
    assert snapshot(work) == before


@pytest.mark.parametrize("limit", [100, 2000])
def test_a_disk_that_fills(limit, output, work, model):
    before = snapshot(work)
    done = run(
        *("--model", model, "--eos", "--workers", "1", "in.txt", *output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        status=1,
    )
    assert f"cannot write {output[-1]}: File too large. Make room" in only_message(done.stderr)
    assert snapshot(work) == before


def test_a_disk_with_room_for_the_output_but_not_its_manifest(work, model):
    run("--model", model, "-", "out.txt", input=b"old")
    before = snapshot(work)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # noqa: E731
    run("--model", model, "-", "out.txt", input=b"new", preexec_fn=limit, status=1)
    assert snapshot(work) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("output_format", ["pieces", "parquet"])
def test_a_full_device(output_format, corpus, model):
    with Path("/dev/full").open("wb") as full:
        done = run(
            "--model", model, "--format", output_format, "in.txt", "-", stdout=full, status=1
        )
    assert "No space left on device" in only_message(done.stderr)


@pytest.mark.parametrize("output", ["a/b", "a/b/out.parquet"])
def test_missing_folders_are_made_and_a_failed_run_leaves_none(output, work, model):
    run("--model", model, "--format", "parquet", "-", output, input=b"fine\n\xff", status=1)
    assert list(work.iterdir()) == []
    assert encode(iter(["fine"]), output, model=model, format="parquet").files[0].exists()


@pytest.mark.parametrize("name", ["missing.txt", "*.missing"])
def test_an_input_that_is_no_file_fails_before_the_model_is_looked_at(name, corpus, work):
    done = run("--model", "missing.model", "in.txt", name, "out.txt", status=1)
    assert f" {name}" in only_message(done.stderr)
    assert set(snapshot(work)) == {"in.txt"}


@pytest.mark.parametrize(
    ("name", "backend", "content", "cause"),
    [
        ("x.model", "spm", None, "does not exist"),
        ("x.model", "spm", LFS_POINTER, "Git LFS pointer"),
        ("x.model", "hf", LFS_POINTER, "Git LFS pointer"),
        ("x.json", "hf", LFS_POINTER, "Git LFS pointer"),
        ("x.model", "spm", b"", "empty"),
        ("x.model", "spm", b"<html>Not found</html>", "cannot load"),
        ("x.model", "hf", b"<html>Not found</html>", "cannot load"),
        ("x.json", "hf", b'{"model": ', "cannot load"),
        ("x.json", "hf", b'{"model_max_length": 512}', "cannot load"),
        ("x.json", "hf", b"\xff\xfe", "cannot load"),
    ],
)
def test_a_model_that_cannot_be_loaded(name, backend, content, cause, corpus, work):
    if content is not None:
        Path(name).write_bytes(content)
    before = snapshot(work)
    message = only_message(
        run("--backend", backend, "--model", name, "in.txt", "out.txt", status=1).stderr
    )
    assert name in message
    assert cause in message
    assert snapshot(work) == before


def test_a_model_cut_off_between_two_pieces(corpus, model):
    content = model.read_bytes()
    end = 0
    for _ in range(100):
        end += 2 + content[end + 1]
    Path("cut.model").write_bytes(content[:end])
    done = run("--model", "cut.model", "in.txt", "out.txt", status=1)
    assert "cut short" in only_message(done.stderr)


@pytest.mark.parametrize("options", [[], ["--engine", "library"], ["--backend", "hf"]])
def test_a_model_that_only_the_library_finds_fault_with(options, corpus, work, model):
    path = edited_model(model, work / "twice.model", lambda proto: proto.pieces.add(piece="▁"))
    done = run("--model", path, *options, "in.txt", "out.txt", status=1)
    assert "already defined" in only_message(done.stderr)


def test_a_tokenizer_json_that_makes_the_library_panic(corpus, work, models):
    def damage(spec):
        spec["normalizer"]["precompiled_charsmap"] = "AAAA"

    path = edited_json(models.json("plain"), work / "damaged.json", damage)
    done = run("--model", path, "in.txt", "out.txt", status=1)
    assert done.stderr.splitlines()[-1].startswith(f"error: cannot load {path}")
    assert "Traceback" not in done.stderr


class TestStreamsAsOutput:
    @pytest.fixture
    def right(self, corpus, model):
        return run("--model", model, "in.txt", "-").stdout

    def test_a_named_pipe_is_written_to(self, right, work, model):
        os.mkfifo("pipe")
        received = []
        reader = threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()))
        reader.start()
        run("--model", model, "in.txt", "pipe")
        reader.join()
        assert received == [right]
        assert stat.S_ISFIFO(Path("pipe").stat().st_mode)
        assert {path.name for path in work.iterdir()} == {"in.txt", "pipe"}

    def test_a_device_is_written_to(self, corpus, work, model):
        terminal, device = os.openpty()
        try:
            Path("short.txt").write_text("𓀀\n")
            result = encode("short.txt", os.ttyname(device), model=model)
            assert os.read(terminal, 100).decode().split() == ["▁", "𓀀"]
            assert (result.files, result.manifest) == ((), None)
        finally:
            os.close(terminal)
            os.close(device)

    def test_a_descriptor_with_a_file_behind_it_is_written_to(self, right, work, model):
        Path("log").write_bytes(b"before\n")
        with Path("log").open("ab") as log:
            run("--model", model, "in.txt", "/dev/fd/1", stdout=log)
        assert Path("log").read_bytes() == b"before\n" + right
        assert set(snapshot(work)) == {"in.txt", "log"}

    @pytest.mark.parametrize("output_format", ["pieces", "parquet"])
    def test_a_closed_pipe_ends_the_run_quietly(self, output_format, corpus, model):
        reading, writing = os.pipe()
        os.close(reading)
        arguments = ["--model", model, "--format", output_format, "in.txt", "-"]
        assert run(*arguments, stdout=writing, status=141).stderr == ""
        os.close(writing)
