"""Each way of installing gives a tool that runs outside the checkout. Needs a package index."""

import os
import subprocess
import sys

import pytest
from support import ROOT, SpmOracle, fields_of

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A fresh environment, which gets only what the package itself asks for."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize(
    ("source", "has_compiler"), [("wheel", False), ("sdist", True), ("git", True), ("sdist", False)]
)
def test_install(source, has_compiler, built, programs, corpus, model):
    environment = os.environ | ({} if has_compiler else {"CC": "false", "CXX": "false"})
    pip = [programs / "pip", "--quiet", "--no-cache-dir"]
    subprocess.run([*pip, "uninstall", "--yes", "tokenize-corpus"], check=True)
    subprocess.run([*pip, "install", built[source]], check=True, env=environment)

    def tool(*arguments):
        command = [programs / "tokenize-corpus", "--model", model, "in.txt", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stderr

    summary = tool("--backend", "spm", "out.txt")
    assert fields_of("out.txt") == [SpmOracle(model)(line)[1] for line in corpus]
    if has_compiler or source == "wheel":
        assert "engine     fast\n" in summary
    else:
        assert "engine     library (the C++ kernel is not installed" in summary
    assert "records    400" in tool("--backend", "hf", "out.parquet")
