"""Runs the tokenize_corpus that lies in FOLDER, with the further arguments."""

import runpy
import sys

sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("tokenize_corpus", run_name="__main__")
