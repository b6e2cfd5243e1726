"""Decides from a tokenizer's structure whether the kernel can run it exactly, and how."""
