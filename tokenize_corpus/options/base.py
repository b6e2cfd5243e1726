"""An option is declared once, as a field of an `Options` class.

Its flag, its keyword, its check and its setting in the manifest all follow from that declaration.
A command's options are one class, which inherits the groups that it shares with other commands.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial, wraps
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    dataclass_transform,
    get_args,
)

import msgspec

Given = TypeVar("Given")
Value = TypeVar("Value")
Keywords = ParamSpec("Keywords")

# A check gets the option's flag and what the user gave. It returns the value, or raises UsageError.
Check = Callable[[str, Any], Any]

REQUIRED: Any = inspect.Parameter.empty


class Option(Generic[Given, Value]):
    """One declaration. Users pass a `Given`, and the code reads the checked `Value`."""

    name: str
    keyword: str | None
    heading: str
    check: Check | None = None
    metavar: str | None = None
    help: str | None = None
    default: Any = REQUIRED
    is_positional = is_repeatable = is_recorded = False
    when_unset: Callable[[], Any] | None = None
    applies_to: tuple[str, ...] = ()

    def __init__(self, **attributes: Any) -> None:
        vars(self).update(attributes)

    def __set_name__(self, owner: type["Options"], name: str) -> None:
        self.name, self.owner = name, owner
        vars(self).setdefault("keyword", name)
        vars(self).setdefault("heading", owner.heading)

    def __get__(self, instance: object, owner: object) -> Value:
        raise AttributeError(f"{self.name} has no value here")  # A value would hide this method.

    if TYPE_CHECKING:

        def __set__(self, instance: object, value: Given) -> None: ...

    @property
    def flag(self) -> str:
        if self.is_positional and self.metavar:
            return self.metavar
        return f"--{(self.keyword or self.name).replace('_', '-')}"

    @property
    def is_switch(self) -> bool:
        return self.default is False

    @property
    def types(self) -> tuple[Any, ...]:
        """The type that users pass, and the type of the checked value."""
        return get_args(inspect.get_annotations(self.owner)[self.name])

    def checked(self, value: Any) -> Any:
        if value is None and not self.default:
            value = self.default
        if value is None and self.default is None:
            return self.when_unset and self.when_unset()
        return self.check(self.flag, value) if self.check else value


Plain = Option[Value, Value]
Switch = Plain[bool]


def option(
    check: Check | None,
    metavar: str | None = None,
    help: str | None = None,
    *,
    default: Any = REQUIRED,
    when_unset: Callable[[], Any] | None = None,
    alias: str | None = None,
    kw_only: bool = True,
    repeatable: bool = False,
    recorded: bool = False,
    heading: str | None = None,
    applies_to: tuple[str, ...] = (),
) -> Any:
    """Declare an option. Without `help` it is a keyword only, and has no flag.

    `when_unset` computes the value where the default is None. `alias` is the keyword, if that
    differs from the field's name. A `recorded` option shapes the output: the manifest holds it, a
    resumed job must repeat it, and `verify --deep` applies it.
    """
    return Option(
        check=check,
        metavar=metavar,
        help=help,
        default=default,
        when_unset=when_unset,
        is_positional=not kw_only,
        is_repeatable=repeatable,
        is_recorded=recorded,
        applies_to=applies_to,
        **{name: value for name, value in (("keyword", alias), ("heading", heading)) if value},
    )


# These shorthands declare an option that may be left out, one that is recorded too, and one that
# takes no value.
optional = partial(option, default=None)
setting = partial(optional, recorded=True)


def switch(help: str, **details: Any) -> Any:
    return option(lambda _, given: bool(given), help=help, default=False, **details)


def derived(*, default: Any, recorded: bool = False, init: Literal[False] = False) -> Any:
    """Declare a field that users cannot set. The code sets it with `replace` or `of`."""
    return Option(keyword=None, default=default, is_recorded=recorded)


@dataclass_transform(kw_only_default=True, field_specifiers=(option, derived))
class _Declared:
    """Tells type checkers and editors that the fields of a subclass are its keywords."""


class Options(_Declared):
    """A group of checked options, which never change."""

    # The heading that --help lists the group's options under.
    heading: ClassVar[str] = "Other"
    # The declarations by name, those of the bases first.
    fields: ClassVar[dict[str, Option[Any, Any]]]

    def __init_subclass__(cls) -> None:
        inherited = [
            field for base in cls.__bases__ for field in vars(base).get("fields", {}).values()
        ]
        own = [member for member in vars(cls).values() if isinstance(member, Option)]
        cls.fields = {field.name: field for field in [*inherited, *own]}

    if not TYPE_CHECKING:

        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            given = signature_of(type(self)).bind(*arguments, **keywords).arguments
            for name, field in self.fields.items():
                vars(self)[name] = field.checked(given.get(field.keyword, field.default))
            vars(self)["_passed"] = tuple(n for n, value in given.items() if value is not None)
            self.refuse_conflicts()

        def __setattr__(self, name: str, value: object) -> None:
            raise AttributeError("options never change; use replace")

    def refuse_conflicts(self) -> None:
        """Raise UsageError for options that do not go together. An override calls super()."""

    def was_passed(self, keyword: str) -> bool:
        """Say whether the user gave this keyword, even with its default as the value."""
        return keyword in vars(self).get("_passed", ())

    @classmethod
    def of(cls, *sources: "Options", **changes: Any) -> Self:
        """Build these options from the fields that `sources` have too, and from `changes`."""
        assert changes.keys() <= cls.fields.keys(), changes
        known = {name: value for source in sources for name, value in vars(source).items()}
        known |= changes
        made = cls.__new__(cls)
        for name, field in cls.fields.items():
            vars(made)[name] = known[name] if name in known else field.checked(field.default)
        vars(made)["_passed"] = known.get("_passed", ())
        return made

    def replace(self, **changes: Any) -> Self:
        return self.of(self, **changes)

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_passed"}

    def recorded(self) -> dict[str, Any]:
        """Return the options that shape the output, as a manifest holds them."""
        fields = self.fields
        values = {name: value for name, value in self.values().items() if fields[name].is_recorded}
        content: dict[str, Any] = msgspec.to_builtins(values)
        return content

    @classmethod
    def from_recorded(cls, content: Mapping[str, Any]) -> Self:
        """Read what `recorded` gave. Raise ValueError if a value has the wrong type."""
        fields = cls.fields
        known = [fields[name] for name in content if name in fields and fields[name].is_recorded]
        values = {f.name: msgspec.convert(content[f.name], f.types[1], strict=False) for f in known}
        return cls.of(**values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.values() == other.values()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.values()})"


@cache
def signature_of(options: Any) -> inspect.Signature:
    kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(
            field.keyword,
            kinds[field.is_positional],
            default=field.default,
            annotation=field.types[0],
        )
        for field in options.fields.values()
        if field.keyword
    ]
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def takes(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Value]], Callable[Keywords, Value]]:
    """Turn a function of one `options` object into a public one that takes their keywords."""

    def decorate(function: Callable[[Given], Value]) -> Callable[Keywords, Value]:
        @wraps(function)
        def command(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Value:
            return function(options(*arguments, **keywords))

        vars(command)["__signature__"] = signature_of(options)
        return command

    return decorate


def method_takes(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Any, Given], None]], Callable[Concatenate[Any, Keywords], None]]:
    """Do for a constructor what `takes` does for a function."""

    def decorate(
        method: Callable[[Any, Given], None],
    ) -> Callable[Concatenate[Any, Keywords], None]:
        def construct(self: Any, /, *arguments: Keywords.args, **keywords: Keywords.kwargs) -> None:
            method(self, options(*arguments, **keywords))

        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        others = signature_of(options).parameters.values()
        vars(construct)["__signature__"] = inspect.Signature([own, *others])
        return construct

    return decorate


def to_builtins(value: object) -> Any:
    """Convert `value` to JSON's types. Any options in it give their recorded part."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=lambda options: options.recorded())


def from_builtins(content: object, kind: type[Value]) -> Value:
    """Undo `to_builtins`. Raise a LookupError, TypeError or ValueError if it does not fit."""
    return msgspec.convert(
        content, kind, strict=False, str_keys=True, dec_hook=lambda k, part: k.from_recorded(part)
    )
