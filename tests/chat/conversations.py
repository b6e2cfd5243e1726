"""Small chat models, templates in the styles of real ones, and hard conversations."""

import itertools
import json
import re
from pathlib import Path

import pyarrow.parquet as pq
from support import ARTICLES
from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)

import tokenize_corpus

CONTROLS = ["<s>", "</s>", "<|open|>", "<|close|>", "<|user|>", "<|bot|>", "<|result|>", "<|call|>"]

# In these templates, ⟦ and ⟧ stand where generation tags would. They are the right answer.
_CALLS = "{% for c in m.tool_calls %}<call>{{ c.function | tojson }}</call>{% endfor %}"
STYLES = {
    "headers": (
        "{% for m in messages %}<|open|>{{ m.role }}{{ '\\n' }}{% if m.role == 'assistant' %}"
        f"⟦{{{{ m.content }}}}{_CALLS}<|close|>⟧"
        "{% else %}{{ m.content }}<|close|>{% endif %}"
        "{{ '\\n' }}{% endfor %}{% if add_generation_prompt %}<|open|>assistant\n{% endif %}"
    ),
    # It trims, has no generation prompt, and moves the system message into the last question.
    "brackets": (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}"
        f"⟦ {{{{ m.content | trim }}}}{_CALLS}{{{{ eos_token }}}}⟧"
        "{% elif m.role != 'system' %}[Q] "
        "{% if messages[0].role == 'system' and loop.revindex <= 2 %}{{ messages[0].content }} "
        "{% endif %}{{ m.content | trim }} [/Q]{% endif %}{% endfor %}"
    ),
    # The next role's marker ends a turn.
    "markers": (
        "<|user|>{% for m in messages %}{% if m.role == 'assistant' %}<|bot|>"
        f"⟦{{{{ m.content }}}}{_CALLS}{{% if not loop.last %}}"
        "{{ '<|result|>' if m.tool_calls else '<|user|>' }}{% endif %}⟧"
        "{% else %}{{ m.content }}{% endif %}{% endfor %}{{ '<|bot|>' if add_generation_prompt }}"
    ),
    # Other tokens close a call and the last turn. Results are quoted.
    "channels": (
        "{% for m in messages %}<|open|>{{ m.role }}{% if m.role == 'assistant' %}"
        f"⟦ says {{{{ m.content }}}}{_CALLS}"
        "{{ '<|call|>' if m.tool_calls else '</s>' if loop.last else '<|close|>' }}⟧"
        "{% else %}: {{ m.content | tojson if m.role == 'tool' else m.content }}<|close|>"
        "{% endif %}{% endfor %}{{ '<|open|>assistant' if add_generation_prompt }}"
    ),
    # Only the last turn keeps its reasoning, which the generation prompt opens.
    "thinking": (
        "{% for m in messages %}<|open|>{{ m.role }}{{ '\\n' }}{% if m.role == 'assistant' %}"
        "{% set parts = (m.content or '').split('</think>') %}"
        "{% set thought = m.reasoning_content or parts[:-1] | join | replace('<think>', '') %}"
        "{{ '<think>\\n' if loop.last }}⟦{{ thought | trim ~ '\\n</think>' if loop.last }}"
        f"{{{{ parts[-1].lstrip() }}}}{_CALLS}<|close|>⟧"
        "{% else %}{{ m.content }}<|close|>{% endif %}{% endfor %}"
        "{{ '<|open|>assistant\\n<think>\\n' if add_generation_prompt }}"
    ),
}
LISTED = "{% if tools %}<|open|>tools\n{{ tools | tojson }}<|close|>\n{% endif %}"
STYLES = {name: LISTED + style for name, style in STYLES.items()}
# Two tokens close a turn.
STYLES["wrapped"] = STYLES["headers"].replace("<|close|>⟧", "<|bot|><|close|>⟧")


def untagged(style):
    return STYLES[style].replace("⟦", "{{ '' }}").replace("⟧", "{{ '' }}")


def tagged(style):
    return STYLES[style].replace("⟦", "{% generation %}").replace("⟧", "{% endgeneration %}")


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(name="weather", id="call00001", **arguments):
    function = {"name": name, "arguments": arguments or {"city": "Zürich", "days": 3}}
    return {"id": id, "type": "function", "function": function}


def result(content, id="call00001"):
    return {"role": "tool", "content": content, "tool_call_id": id, "name": "weather"}


SYSTEM = {"role": "system", "content": "Be brief."}
PLAIN = [user("Who is there?"), assistant("Only me."), user("And now?"), assistant("Still me.")]
_CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "A city"}}}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Ask", "parameters": _CITY}}
]
CALLING = [user("Rain?"), assistant("", tool_calls=[call()]), result("dry"), assistant("No.")]
_TWO_CALLS = assistant("I will look.", tool_calls=[call(), call("tide", "call00002")])
HARD = {
    "plain": PLAIN,
    "system": [SYSTEM, *PLAIN],
    "echo": [user("same"), assistant("same"), user("assistant\n"), assistant("assistant")],
    "spaces": [user(" a \n"), assistant("\nb"), user("\n\nc"), assistant("  d \n")],
    "scripts": [
        user("日本語?"),
        assistant("はい😀"),
        user("e\u0301 \u095b"),
        assistant("مرحبا e\u0301"),
    ],
    "tags": [user("say </think> or [/Q]"), assistant("<b>[/Q]</b>"), user("?"), assistant("[Q]")],
    "blank": [user("Well?"), assistant(""), user(""), assistant("Yes.")],
    "unanswered": [*PLAIN, user("Hello?")],
    "call": [*CALLING, *PLAIN],
    "calls": [
        SYSTEM,
        user("Sail?"),
        _TWO_CALLS,
        result('"a"'),
        result("b", "call00002"),
        *PLAIN[1:],
    ],
    "ends in a call": CALLING[:2],
}


def record_of(messages):
    has_calls = any("tool_calls" in message for message in messages)
    return {"messages": messages} | ({"tools": TOOLS} if has_calls else {})


def make_model(folder, kind="bytes", controls=CONTROLS, template=None):
    """`bytes` is like Qwen's tokenizer, `pieces` like Llama 2's, and `stripping` like Phi-3's."""
    if kind == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.ByteLevel()
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        settings = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    else:
        tokenizer = Tokenizer(models.BPE(byte_fallback=True))
        scheme = "first" if kind == "pieces" else "always"
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
        settings = {"special_tokens": [f"<0x{byte:02X}>" for byte in range(256)]}
    lines = [ARTICLES.read_text(), *["assistant\n\nuser\n\n\n   >\n></ assistant: says"] * 50]
    tokenizer.train_from_iterator(
        lines, trainers.BpeTrainer(vocab_size=600, show_progress=False, **settings)
    )
    tokenizer = Tokenizer.from_str(
        json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []})
    )
    tokenizer.add_special_tokens(
        [AddedToken(t, rstrip=kind == "stripping", normalized=False) for t in controls]
    )
    (folder := Path(folder)).mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "chat_template.jinja").write_text(template or untagged("headers"))
    return folder


def write_records(records, name="in.jsonl"):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def rows_in(path):
    """The ids and the mask of each row of a Parquet file, as pyarrow reads them."""
    rows = pq.read_table(path).to_pylist()
    for row in rows:
        assert all(
            label in (-100, id) for id, label in zip(row["input_ids"], row["labels"], strict=True)
        )
    return [(row["input_ids"], [int(label != -100) for label in row["labels"]]) for row in rows]


def encode(model, records, template=None, output="out.parquet", **options):
    if template:
        Path("template.jinja").write_text(template)
        options["chat_template"] = "template.jinja"
    inputs = write_records(records) if isinstance(records, list) else records
    options = {"chat": True, "workers": 1, "overwrite": True} | options
    return tokenize_corpus.encode(inputs, output, model=model, **options)


def encoded(model, records, template=None, **options):
    encode(model, records, template, **options)
    return rows_in("out.parquet")


def expected(oracle, messages, template, **variables):
    """The ids and the mask that transformers gives."""
    found = oracle.apply_chat_template(
        messages,
        tools=record_of(messages).get("tools"),
        chat_template=template,
        return_assistant_tokens_mask=bool(re.search("endgeneration", template)),
        **variables,
    )
    return found["input_ids"], found.get("assistant_masks")


def shown(oracle, ids, mask):
    """The text of a row, with its trained stretches in ⟦ and ⟧."""
    runs = itertools.groupby(zip(ids, mask, strict=True), key=lambda pair: pair[1])
    texts = ((is_trained, oracle.decode([id for id, _ in run])) for is_trained, run in runs)
    return "".join(f"⟦{text}⟧" if is_trained else text for is_trained, text in texts)
