"""transformers' encoder in PyTorch, tuned: the peer that `one_pass.py` is timed against.

Products are in bfloat16 wherever ours are: by autocast in training, and on converted weights in inference. Attention
is PyTorch's fused kernel, and AdamW is fused. As in our model, the word embeddings are frozen and the attention
weights have no dropout, which on a CPU would rule the fused kernel out. Batches are tokenised beforehand.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class Rows(NamedTuple):
    tokens: np.ndarray  # [rows, length]
    positions: np.ndarray  # [rows, length]
    mask: np.ndarray  # [rows, length] or [rows, 1, length, length]
    read: tuple[np.ndarray, np.ndarray]  # The row and the token of each turn.
    labels: np.ndarray


def run(
    name: str, classes: int, dtype: str, device: str, training: bool, compiled: bool, rounds: Sequence[Sequence[Rows]]
) -> Iterator[int]:
    """`compiled` is for rows of one shape, and on a GPU includes CUDA graphs."""
    import torch
    import transformers

    encoder = transformers.AutoModel.from_pretrained(
        name, add_pooling_layer=False, attention_probs_dropout_prob=0.0, attn_implementation="sdpa"
    )
    encoder.embeddings.word_embeddings.requires_grad_(False)
    head = torch.nn.Linear(encoder.config.hidden_size, classes)
    model = torch.nn.ModuleList([encoder, head]).train(training).to(device)
    if not training:
        model.to(getattr(torch, dtype))
    trained = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, 2e-5, fused=True)
    if compiled:
        encoder.compile(mode="reduce-overhead" if device == "cuda" else "default")

    def put(array: np.ndarray) -> Any:
        return torch.from_numpy(array).to(device, non_blocking=True)

    def logits(rows: Rows) -> Any:
        tokens, positions, mask = map(put, rows[:3])
        states = encoder(tokens.long(), attention_mask=mask, position_ids=positions.long()).last_hidden_state
        return head(states[tuple(map(put, rows.read))]).float()

    yield 0
    for batches in rounds:
        for rows in batches:
            if training:
                with torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16"):
                    loss = torch.nn.functional.cross_entropy(logits(rows), put(rows.labels).long())
                loss.backward()
                torch.nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
                optimizer.step()
                optimizer.zero_grad()
            else:
                with torch.inference_mode():
                    logits(rows).softmax(-1).tolist()
        head.bias.sum().item()  # Waits for the device.
        yield sum(len(rows.labels) for rows in batches)
