"""A tuned PyTorch DialogueRNN, bidirectional with attention: the peer that `dialogue_rnn.py` is timed against.

Unlike the published code, it projects the inputs before the loop, updates only the speaker's state, runs both
directions in the same batched products, and runs the emotion GRU, which feeds nothing back, after the loop. Batches
hold conversations of like length, dropout masks are drawn at once, and Adam is fused.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class Batch(NamedTuple):
    x: Tensor  # [2, steps, conversations, width]. The second direction is reversed within each true length.
    speaker: Tensor  # [2, steps, conversations]
    mirror: Tensor  # [conversations, steps]: the step of each turn in the second direction.
    label: Tensor  # [conversations, steps], with -1 as padding.
    parties: int


class Linears(nn.Module):
    """A dense layer for each direction."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.kernel = nn.Parameter(torch.empty(2, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(2, 1, outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return torch.bmm(x, self.kernel) if self.bias is None else torch.baddbmm(self.bias, x, self.kernel)

    def by_step(self, x: Tensor) -> tuple[Tensor, ...]:
        return self(x.flatten(1, 2)).unflatten(1, x.shape[1:3]).unbind(1)


def gru(state: Tensor, from_input: Tensor, from_state: Tensor) -> Tensor:
    size = state.shape[-1]
    (x_gates, x_new), (h_gates, h_new) = from_input.split(2 * size, -1), from_state.split(2 * size, -1)
    reset, keep = torch.sigmoid(x_gates + h_gates).chunk(2, -1)
    return torch.lerp(torch.tanh(torch.addcmul(x_new, reset, h_new)), state, keep)


class DialogueRNN(nn.Module):
    def __init__(self, width: int, classes: int, g: int = 150, q: int = 150, e: int = 100, head: int = 200) -> None:
        super().__init__()
        self.sizes = g, q, e
        self.global_turn, self.global_input = Linears(width, 3 * g), Linears(q, 3 * g, bias=False)
        self.party_turn, self.party_input = Linears(width, 3 * q), Linears(g, 3 * q, bias=False)
        self.global_state, self.party_state = Linears(g, 3 * g), Linears(q, 3 * q)
        self.emotion_input, self.emotion_state = Linears(q, 3 * e), Linears(e, 3 * e)
        self.query = Linears(width, g, bias=False)
        self.attention, self.head, self.out = nn.Linear(2 * e, 2 * e), nn.Linear(2 * e, head), nn.Linear(head, classes)

    def factors(self, shape: Sequence[int], rate: float) -> Tensor:
        """Dropout's factors. Comparing uniform numbers is faster on a CPU than `bernoulli_`."""
        return torch.rand(shape).ge_(rate).div_(1 - rate) if self.training else torch.ones(shape)

    def forward(self, batch: Batch) -> Tensor:
        _, steps, count, _ = batch.x.shape
        g_factors, q_factors, e_factors = (self.factors((steps, 2, count, size), 0.1) for size in self.sizes)
        g_turn, q_turn, query = (layer.by_step(batch.x) for layer in (self.global_turn, self.party_turn, self.query))
        g, context, e = (torch.zeros(2, count, self.sizes[i]) for i in (0, 0, 2))
        parties = torch.zeros(2, count, batch.parties, self.sizes[1])
        history, spoken, emotions = g[:, :, None][:, :, :0], [], []
        for t in range(steps):
            index = batch.speaker[:, t, :, None, None].expand(-1, -1, 1, self.sizes[1])
            q = parties.gather(2, index).squeeze(2)
            if t:
                history = torch.cat([history, g[:, :, None]], 2)
                context = ((history * query[t][:, :, None]).sum(3, keepdim=True).softmax(2) * history).sum(2)
            g = gru(g, torch.baddbmm(g_turn[t], q, self.global_input.kernel), self.global_state(g)) * g_factors[t]
            q = gru(q, torch.baddbmm(q_turn[t], context, self.party_input.kernel), self.party_state(q)) * q_factors[t]
            parties = parties.scatter(2, index, q[:, :, None])
            spoken.append(q)
        for gates, factors in zip(self.emotion_input.by_step(torch.stack(spoken, 1)), e_factors, strict=True):
            e = gru(e, gates, self.emotion_state(e)) * factors
            emotions.append(e)

        forward, backward = torch.stack(emotions, 2)
        x = torch.cat([forward, backward.gather(1, batch.mirror[..., None].expand_as(backward))], -1)
        x = x * self.factors(x.shape, 0.25)
        x = (self.attention(x) @ x.mT).masked_fill(batch.label[:, None] < 0, -torch.inf).softmax(-1) @ x
        x = self.head(x).relu()
        return self.out(x * self.factors(x.shape, 0.1))


def collate(spans: Sequence[range], features: np.ndarray, speaker: np.ndarray, label: np.ndarray) -> Batch:
    """A batch of the conversations whose turns are the rows `spans` of the other arguments."""
    starts, lengths = np.array([(span.start, len(span)) for span in spans]).T[..., None]
    step = np.arange(lengths.max())
    real = step < lengths
    mirror = np.where(real, lengths - 1 - step, step)
    rows = np.stack([np.where(real, starts + order, 0).T for order in (step, mirror)])
    columns = (
        features[rows],
        speaker[rows].astype(np.int64),
        mirror,
        np.where(real, label[rows[0].T], -1).astype(np.int64),
    )
    x, speakers, mirrors, labels = (torch.from_numpy(np.ascontiguousarray(column)) for column in columns)
    return Batch(x, speakers, mirrors, labels, int(speakers.max()) + 1)


def train(
    batches: Sequence[Batch], classes: int, rate: float, decay: float, device: str, graphs: bool = False
) -> Iterator[int]:
    """Each round is an epoch. With `graphs`, each batch's whole step is recorded once as a CUDA graph and replayed."""
    torch.manual_seed(0)
    if device == "cuda":
        torch.set_default_device(device)
        torch.set_float32_matmul_precision("high")  # TF32, as in JAX.
    batches = [Batch._make([*(each.to(device) for each in batch[:-1]), batch.parties]) for batch in batches]
    model = DialogueRNN(batches[0].x.shape[-1], classes)
    optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True, capturable=graphs)
    turns = sum(int((batch.label >= 0).sum()) for batch in batches)

    def step(batch: Batch) -> None:
        loss = functional.cross_entropy(model(batch).flatten(0, 1), batch.label.flatten(), ignore_index=-1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def recorded(batch: Batch) -> Callable[[], None]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            step(batch)
        with torch.cuda.graph(graph, stream=stream):
            step(batch)
        return graph.replay

    yield 0
    steps = [recorded(batch) if graphs else functools.partial(step, batch) for batch in batches]
    while True:
        for each in steps:
            each()
        model.out.bias.sum().item()  # Waits for the device.
        yield turns
