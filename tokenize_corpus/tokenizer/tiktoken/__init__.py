"""The `tiktoken` backend: OpenAI's tiktoken library."""
