import json
import random
from pathlib import Path

import pytest
from support import wide_tokenizer

# Like many real templates, it puts EOS after every turn.
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}> "
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content }} </s>{% endgeneration %}"
    "{% else %}{{ m.content }} </s>{% endif %} {% endfor %}"
    "{% if add_generation_prompt %}<assistant> {% endif %}"
)


@pytest.fixture
def conversations(work):
    """Writes chat.jsonl and the tokenizer chat/. Gives transformers' ids and labels."""
    from transformers import PreTrainedTokenizerFast

    words = [*(f"w{number}" for number in range(300)), "</s>", "<user>", "<assistant>", "<pad>"]
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=wide_tokenizer("words.json", {word: n for n, word in enumerate(words)}),
        eos_token="</s>",
        pad_token="<pad>",
        chat_template=TEMPLATE,
    )
    tokenizer.save_pretrained("chat")
    draw, rows = random.Random(0), []
    with Path("chat.jsonl").open("w") as file:
        for _ in range(60):
            messages = [
                {"role": role, "content": " ".join(draw.sample(words[1:300], draw.randint(1, 5)))}
                for role in ["user", "assistant"] * draw.randint(1, 3)
            ]
            print(json.dumps({"messages": messages}), file=file)
            right = tokenizer.apply_chat_template(
                messages, return_dict=True, return_assistant_tokens_mask=True
            )
            pairs = zip(right["input_ids"], right["assistant_masks"], strict=True)
            rows.append((right["input_ids"], [n if is_on else -100 for n, is_on in pairs]))
    return rows
