"""Builds the kernel; everything else about the package is in pyproject.toml."""

from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

KERNEL = Path("tokenize_corpus/kernel")

# Each NAME.cpp becomes the module _NAME, so that a command loads only the code that it runs.
modules = [
    Pybind11Extension(
        f"tokenize_corpus.kernel._{source.stem}",
        sources=[str(source)],
        depends=sorted(map(str, KERNEL.rglob("*.h"))),
        cxx_std=17,
        # A fused multiply-add rounds differently from the libraries, which would flip ties.
        extra_compile_args=["-O3", "-ffp-contract=off", "-pthread"],
        extra_link_args=["-pthread"],
        # Without a compiler the install goes on, and the tool uses the library engine.
        optional=True,
    )
    for source in sorted(KERNEL.glob("*.cpp"))
]

setup(ext_modules=modules, options={"build_ext": {"parallel": len(modules)}})
