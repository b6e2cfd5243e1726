"""The `hf` backend: Hugging Face's tokenizers library."""
