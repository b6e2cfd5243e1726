"""A dialect says how the lines of a table are split into cells. Python's csv module does that."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

# No decoded text holds this surrogate, so as a delimiter it leaves every row whole.
NO_DELIMITER = "\ud800"


class Dialect(NamedTuple):
    delimiter: str
    has_quoting: bool

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        quoting = parser().QUOTE_MINIMAL if self.has_quoting else parser().QUOTE_NONE
        quote = '"' if self.has_quoting else None
        return parser().reader(
            lines, delimiter=self.delimiter, quotechar=quote, quoting=quoting, strict=strict
        )

    def quoted_cells(self) -> re.Pattern[bytes]:
        """Match a cell that starts with a quote. The group is one quote if it ends as it should."""
        delimiter = re.escape(self.delimiter.encode(errors="surrogatepass"))
        opening = rb'"(?:(?<=%b")|(?<![^\n]"))' % delimiter
        return re.compile(opening + rb'[^"]*(?:""[^"]*)*("[^%b\r\n]?)?' % delimiter)


@cache
def parser() -> Any:
    """Load a private copy of csv's parser, so that lifting its limit on cells affects only us."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(sys.maxsize)
    return module
