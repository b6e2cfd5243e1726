"""Builds the kernel; everything else about the package is in pyproject.toml."""

from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

kernel = Pybind11Extension(
    "tokenize_corpus.kernel._kernel",
    sources=["tokenize_corpus/kernel/bindings.cpp"],
    depends=sorted(map(str, Path("tokenize_corpus/kernel").rglob("*.h"))),
    cxx_std=17,
    # A fused multiply-add rounds differently from the libraries, which would flip ties.
    extra_compile_args=["-O3", "-ffp-contract=off", "-pthread"],
    extra_link_args=["-pthread"],
    # Without a compiler the install goes on, and the tool uses the library engine.
    optional=True,
)

setup(ext_modules=[kernel])
