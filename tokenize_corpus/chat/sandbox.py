"""Runs a chat template in Jinja's sandbox, as transformers does, with limits on time and size."""

import json
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from copy import copy
from functools import cached_property, wraps
from itertools import accumulate
from time import monotonic, thread_time
from typing import Any, NoReturn, Self

import jinja2
from jinja2 import ext, nodes, parser, sandbox

from tokenize_corpus.chat.layouts import BadConversationError, Conversation
from tokenize_corpus.util.display import visible
from tokenize_corpus.util.errors import TokenizerError

Span = tuple[int, int]

# A template gets this much CPU time for one conversation.
MOST_SECONDS = 5.0
# No text that it makes may be longer than this, plus a multiple of the conversation's size.
MOST_TEXT, MOST_GROWTH = 4_000_000, 16

# A short call of one of these filters, or methods of a string, can make a huge value.
_GROWING_FILTERS = ("batch", "center", "indent", "join", "replace", "slice", "tojson", "wordwrap")
_GROWING_METHODS = {"center", "expandtabs", "join", "ljust", "replace", "rjust", "zfill"}
# Ordinary calls of them make far less than they could, so they get this much more room.
_OVERESTIMATE = 64
_SIZED = (str, list, tuple)
_DICT_ATTRIBUTES = frozenset(dir(dict))


class LimitError(Exception):
    """A template went past a limit. The argument says what it did."""


class _Run:
    """The state of one rendering."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.deadline, self.started = monotonic() + MOST_SECONDS, thread_time()
        self.chunks: list[str] = []
        # The text of each generation block, with the number of chunks before it.
        self.generated: list[tuple[int, str]] = []

    @cached_property
    def most_text(self) -> int:
        return MOST_TEXT + MOST_GROWTH * len(json.dumps(self._conversation))


_run: ContextVar[_Run] = ContextVar("run")


class SandboxedTemplate:
    def __init__(self, source: str, variables: dict[str, Any]) -> None:
        try:
            environment = _Environment()
            tree = environment.parse(source)
            names = {node.name for node in tree.find_all(nodes.ExtensionAttribute)}
            self.has_generation_tags = "_generation" in names
            self.strings = {n.value for n in tree.find_all(nodes.Const) if isinstance(n.value, str)}
            _add_checks(tree)
            tree.set_environment(environment)
            self._template = environment.from_string(tree)
        except (jinja2.TemplateError, RecursionError, SyntaxError) as error:
            line = f", in line {error.lineno}" if hasattr(error, "lineno") else ""
            raise TokenizerError(
                f"the chat template is not valid{line}: {visible(str(error)).rstrip('.')}. "
                "Repair it, or give another to --chat-template."
            ) from None
        self._variables = environment.globals | {"documents": None} | variables

    def with_variables(self, variables: dict[str, Any]) -> Self:
        changed = copy(self)
        changed._variables = self._variables | variables
        return changed

    def render(self, conversation: Conversation, prompt: bool = False) -> tuple[str, list[Span]]:
        """Return the text, and the spans of its generation blocks."""
        _run.set(run := _Run(conversation))
        messages, tools, variables = conversation
        given = {"messages": messages, "tools": tools, "add_generation_prompt": prompt}
        context = self._template.new_context(self._variables | (variables or {}) | given, True)
        chunks, size = run.chunks, 0
        try:
            for chunk in self._template.root_render_func(context):
                chunks.append(chunk)
                if (size := size + len(chunk)) > MOST_TEXT:
                    _check_size(size)
        except (LimitError, MemoryError):
            raise
        except Exception as error:  # A template can cause any of Python's errors.
            problem = f"the chat template fails on it: {visible(str(error)[:300]).rstrip('.')}"
            raise BadConversationError(problem, "Repair it, or change --chat-template") from None
        text, spans = "".join(chunks), []
        starts = list(accumulate(map(len, chunks), initial=0)) if run.generated else []
        for before, generated in run.generated:
            if not text.startswith(generated, starts[before]):
                problem = "the chat template moves the text of a {% generation %} block"
                raise BadConversationError(problem, "Take the tags out of macros and variables")
            spans.append((starts[before], starts[before] + len(generated)))
        return text, spans


class _GenerationTags(ext.Extension):
    tags = {"generation"}  # noqa: RUF012 (Jinja declares it)

    def parse(self, parser: parser.Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_generation"), [], [], body).set_lineno(line)

    def _generation(self, caller: Callable[[], str]) -> str:
        text, run = caller(), _run.get()
        run.generated.append((len(run.chunks), text))
        return text


class _Environment(sandbox.ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def __init__(self) -> None:
        extensions = [_GenerationTags, ext.loopcontrols]
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
        self._found_safe: set[tuple[type, str]] = set()
        self.filters |= {"tojson": _to_json, "checked": _checked}
        self.filters |= {name: _guarded(self.filters[name]) for name in _GROWING_FILTERS}
        del self.globals["lipsum"]  # Its text is random.
        self.globals |= {"raise_exception": _raise, "dict": _dict, "namespace": _namespace}

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Give Jinja's result in a third of its time. Most of a template's work is this."""
        if (kind := type(obj)) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else jinja2.Undefined(None, obj, attribute)
        value = getattr(obj, attribute, None) if (kind, attribute) in self._found_safe else None
        return super().getattr(obj, attribute) if value is None else value

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if is_safe := super().is_safe_attribute(obj, attr, value):
            self._found_safe.add((type(obj), attr))  # The verdict depends on nothing else.
        return is_safe

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(text := getattr(function, "__self__", None)) is str:
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            if function.__name__ in _GROWING_METHODS:
                _check_size(_product(text, *args, *kwargs.values()) // _OVERESTIMATE)
            return function(*args, **kwargs)
        for argument in (None, *args, *kwargs.values()):
            _checked(argument)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            _check_size(64 * left.bit_length() * (right if operator == "**" else 1))
        else:
            _check_size(_product(left, right))
        return super().call_binop(context, operator, left, right)

    @staticmethod
    def concat(chunks: Iterable[str]) -> str:
        chunks = list(chunks)
        _check_size(sum(map(len, chunks)))
        return "".join(chunks)


def _add_checks(tree: nodes.Template) -> None:
    """Have each round of a loop, and each assignment of a new value, check the limits."""

    def check(value: nodes.Node) -> nodes.Expr:
        return nodes.Filter(value, "checked", [], [], None, None, lineno=value.lineno)

    for assignment in list(tree.find_all(nodes.Assign)):
        if isinstance(target := assignment.target, nodes.NSRef) and target.attr.startswith("_"):
            raise jinja2.TemplateSyntaxError("it sets a private attribute", assignment.lineno)
        if any(map(assignment.find, (nodes.Add, nodes.Concat, nodes.Call, nodes.Filter))):
            assignment.node = check(assignment.node)
    for loop in list(tree.find_all(nodes.For)):
        nothing = nodes.ContextReference(lineno=loop.lineno)  # A constant would be folded away.
        loop.body.insert(0, nodes.ExprStmt(check(nothing), lineno=loop.lineno))


def _checked(value: Any) -> Any:
    if isinstance(value, _SIZED) and len(value) > MOST_TEXT:
        _check_size(len(value))
    # The quick clock is asked first. CPU time decides, so that a busy machine stops no job.
    if monotonic() > (run := _run.get()).deadline and thread_time() > run.started + MOST_SECONDS:
        raise LimitError(f"ran for over {MOST_SECONDS:g} seconds")
    return value


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if kwargs or args[1:]:  # A value alone grows only a little.
            _check_size(_product(*args, *kwargs.values()) // _OVERESTIMATE)
        return _checked(function(*args, **kwargs))

    return guarded


def _product(*operands: Any) -> int:
    """Multiply the sizes of the two largest operands, which bounds what can be made of them."""
    sizes = [n if type(n) is int else len(n) if isinstance(n, _SIZED) else 1 for n in operands]
    *_, second, largest = sorted([1, *sizes])
    return largest * second


def _check_size(size: int) -> None:
    if size > MOST_TEXT and size > (most := _run.get().most_text):
        raise LimitError(f"made a text of over {most:,} characters")


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Replace Jinja's filter, which would escape HTML and sort the keys."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _dict(*args: Any, **kwargs: Any) -> dict[Any, Any]:
    """Stand in for the class, whose methods would let a template change a message."""
    return dict(*args, **kwargs)


def _namespace(*args: Any, **kwargs: Any) -> jinja2.utils.Namespace:
    if any(str(name).startswith("_") for name in dict(*args, **kwargs)):
        _raise("it sets a private attribute")
    return jinja2.utils.Namespace(*args, **kwargs)
