"""Space-joined pieces or ids. The lines arrive finished from the workers."""

from tokenize_corpus.sinks.files import OutputFile


class TextWriter:
    def __init__(self, file: OutputFile) -> None:
        self._file = file

    def write(self, rendered: bytes) -> None:
        self._file.write(rendered)

    def finish(self) -> None:
        pass
