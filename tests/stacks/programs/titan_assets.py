"""Writes the tokenizer and the data that torchtitan's debug model trains on, into the current folder."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers

words = ["<s>", "</s>", "graph", "memory", "rank"]
tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, unk_token="rank"))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
for folder in ("tokenizer", "data"):
    Path(folder).mkdir()
tokenizer.save("tokenizer/tokenizer.json")
Path("tokenizer/tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
Path("data/train.json").write_text((json.dumps({"text": "graph memory rank " * 50}) + "\n") * 200)
