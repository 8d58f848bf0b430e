"""CoMPM (Lee and Lee 2022): the history re-encoded for each turn, plus a memory of the speaker's earlier turns.

    python -m erc_jax.main --config=configs/compm.py:meld --workdir=runs/compm

docs/results.md has its score and time. The memory's encoder is `encoder.name` too, unless
`more_encoders.memory.name` gives another. `data.fraction` trains on part of the data.

Variants:
  com, pm                                    the history alone; the turn alone
  frozen, scratch                            the memory's encoder is not trained; is trained from random weights
  knowledge                                  the memory reads ConceptNet Numberbatch, from numberbatch-en.txt
  roberta_bert, roberta_gpt2, bert_roberta   mixed pairs, with the second as the frozen memory
  sentiment                                  three-way sentiment labels
  paper                                      the published encoders, rate, batch and schedule
"""

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, default_config, split_options

PAIRS = ("roberta_bert", "roberta_gpt2", "bert_roberta")
MODELS = ("com", "pm", "frozen", "scratch", "knowledge", *PAIRS)
# The base size, and the paper's.
ENCODERS = {
    "roberta": ("FacebookAI/roberta-base", "FacebookAI/roberta-large"),
    "bert": ("google-bert/bert-base-uncased", "google-bert/bert-large-uncased"),
    "gpt2": ("openai-community/gpt2", "openai-community/gpt2-large"),
}


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus, variants = split_options(options, (*MODELS, "sentiment", "paper"))
    model, paper = at_most_one(variants, MODELS), "paper" in variants
    if "sentiment" in variants:
        config.data.task = "sentiment"

    names = [ENCODERS[family][paper] for family in (model.split("_") if model in PAIRS else ["roberta"])]
    view = {"piece_tokens": 512, "row_tokens": 512, "frozen_embeddings": not paper}
    config.encoder.update(name=names[0], view="tail" if model == "pm" else "history", **view)
    if model not in ("com", "pm"):
        memory = {"name": "", "view": "tail", "frozen": model == "frozen", "pretrained": model != "scratch", **view}
        if model in PAIRS:
            memory |= {"name": names[1], "frozen": True}
        if model == "knowledge":
            memory |= {"kind": "word_mean", "name": "numberbatch-en.txt", "view": "turns", "frozen": True}
        config.more_encoders.memory = memory
        config.context = {"kind": "memory", "project": model in (*PAIRS, "knowledge")}

    train = config.train
    if paper:
        train.update(learning_rate=1e-6, head_rate_factor=1.0, epochs=10, warmup=0.1, clip_norm=10.0)
        train.update(batch_size=1, batch_unit="turns")
    else:
        train.update(batch_size=6, learning_rate=3e-5)
    return config
