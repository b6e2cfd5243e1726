"""The edition of the rules by which text becomes tokens."""

from tokenize_corpus.options.base import Options, Plain, Switch, derived

# A manifest with no `rules` was made under the first edition, which `verify --deep` then applies.
FIRST_RULES = 1
RULES = 2


class RulesOption(Options):
    rules: Plain[int] = derived(default=RULES, recorded=True)
    # `--format pieces` and `compare` show the raw library, line for line. The rules that protect a
    # trainer, such as control tokens being text, do not apply to them.
    is_raw: Switch = derived(default=False)
