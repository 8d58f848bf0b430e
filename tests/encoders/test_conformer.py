"""The Conformer and its front ends, against transformers and against themselves in other company."""

import dataclasses

import jax
import numpy as np
import pytest
import scipy.signal
import soundfile

from erc_jax.data.conversation import Clip, Conversation, Turn
from erc_jax.encoders.conformer import PRESETS, Conformer
from erc_jax.encoders.conformer_weights import random_weights
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.inference.listening import ClipEncoder
from erc_jax.settings import SpeechSettings
from erc_jax.views.mel import frame_count, log_mel
from erc_jax.views.speech import SpeechRows, SpeechView
from erc_jax.views.turns import Task, TurnTable
from tests import sounds

TINY = dataclasses.replace(PRESETS["small"], width=16, depth=2, heads=2, hidden=8, mels=16, left=3, right=2, kernel=5)


@pytest.fixture
def clips(tmp_path):
    for i, seconds in enumerate((1.71, 0.5, 0.003)):
        soundfile.write(tmp_path / f"{i}.wav", sounds.beep([440 * (i + 1)], seconds, seed=i), 16000)
    return [Clip(str(tmp_path / f"{i}.wav")) for i in range(3)]


def table(clips):
    return TurnTable([Conversation("", (Turn("", audio=clip),)) for clip in clips], Task())


def test_the_frames_are_those_of_transformers_below_the_top_two_bands():
    transformers = pytest.importorskip("transformers")
    samples = sounds.beep([300, 5000], 1.005).astype(np.float32)
    theirs = transformers.SeamlessM4TFeatureExtractor()(samples, sampling_rate=16000, return_tensors="np")
    expected = theirs.input_features[theirs.attention_mask > 0].reshape(-1, 80)
    found = log_mel(samples, 80, 2).reshape(-1, 80)
    np.testing.assert_allclose(found, expected[:, np.minimum(np.arange(80), 77)], atol=1e-4)


@pytest.mark.parametrize("stride", [2, 4])
@pytest.mark.parametrize("samples", [2, 399, 560, 879, 880, 1519, 1520])
def test_any_length_has_the_frames_that_were_planned(samples, stride):
    frames = log_mel(np.random.default_rng(0).normal(size=samples), 128, stride)
    assert frames.shape == (frame_count(samples, stride), 128 * stride)
    assert np.isfinite(frames).all()


@pytest.mark.parametrize("name", ["", pytest.param("facebook/w2v-bert-2.0", marks=pytest.mark.hub)])
def test_against_transformers(name, speech, clips, tmp_path):
    torch = pytest.importorskip("torch", reason="the comparison with transformers needs PyTorch")
    transformers = pytest.importorskip("transformers")
    import_encoder(SpeechSettings(name=name or speech["encoder.name"]), tmp_path / "stored")
    stored = StoredEncoder(tmp_path / "stored")
    rows = SpeechView(clips, 80, 2, 10).lay([[1, 0, 2]], 1)
    means, states = jax.jit(Conformer(stored.architecture).apply)({"params": stored.weights()}, rows)
    theirs = transformers.AutoModel.from_pretrained(
        name or speech["encoder.name"], num_hidden_layers=stored.architecture.depth
    )
    for slot in range(3):
        own = rows.slots == slot
        with torch.no_grad():
            expected = torch.cat(theirs(torch.tensor(rows.frames[own][None]), output_hidden_states=True).hidden_states)
        np.testing.assert_allclose(states[own], expected[-1], atol=1e-3)
        np.testing.assert_allclose(means[0, slot], expected.mean(1), atol=1e-3)


@pytest.mark.parametrize(("front_end", "positions"), [("stacked", "rotary"), ("convolutional", "relative_key")])
def test_a_clip_does_not_depend_on_its_batch_or_padding(front_end, positions, clips):
    shape = dataclasses.replace(TINY, front_end=front_end, positions=positions)
    weights = jax.tree.map(lambda x: 5 * x, random_weights(shape, 0))
    together = ClipEncoder(Conformer(shape), lambda: weights, 10.0)(table(clips))
    for clip, found in zip(clips, together, strict=True):
        rows = SpeechView([clip], shape.mels, shape.stride, 10).lay([[0]], 1)
        bare = SpeechRows(*(each[:, : rows.real.sum()] for each in rows[:3]), rows.turn)
        np.testing.assert_allclose(
            found, jax.jit(Conformer(shape).apply)({"params": weights}, bare)[0][0, 0], atol=2e-3
        )


def test_the_convolutional_front_end_is_two_strided_convolutions(clips):
    shape = dataclasses.replace(TINY, depth=0, channels=(3, 2))
    weights, rows = random_weights(shape, 0), SpeechView(clips, 16, 4, 10).lay([[0, 1]], 1)
    x = rows.frames[rows.slots == 1].reshape(-1, 16, 1)
    for layer in (weights["subsample_0"], weights["subsample_1"]):
        kernel, gain = (
            layer["kernel"].reshape(3, 3, x.shape[-1], -1).swapaxes(0, 1),
            50 * (2 / len(layer["kernel"])) ** 0.5,
        )
        padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
        maps = [scipy.signal.correlate(padded, each, "valid") for each in np.moveaxis(kernel, -1, 0)]
        x = np.maximum(gain * np.concatenate(maps, -1)[::2, ::2], 0)
    states = Conformer(shape).apply({"params": weights}, rows)[1]
    np.testing.assert_allclose(states[rows.slots == 1], x.reshape(len(x), -1) @ weights["front"]["kernel"], atol=1e-5)


def test_a_long_clip_is_the_mean_of_its_windows_that_have_sound(tmp_path):
    samples = np.concatenate([sounds.beep([300], 1), np.zeros(16000), sounds.beep([900], 1)])
    soundfile.write(path := tmp_path / "long.wav", samples, 16000)
    encoder = ClipEncoder(Conformer(TINY), lambda: random_weights(TINY, 0), 1.0, batch_rows=1)
    whole, first, silent, last = encoder(table([Clip(str(path)), *(Clip(str(path), i, i + 1) for i in range(3))]))
    np.testing.assert_allclose(whole, (first + last) / 2, atol=1e-5)
    assert not silent.any()


def test_usm_300m_has_the_papers_shape():
    shape = PRESETS["usm_300m"]
    rows = SpeechRows(np.zeros((1, 2, 512), np.float32), *np.zeros((3, 1, 2), np.int32))
    count = sum(x.size for x in jax.tree.leaves(jax.eval_shape(Conformer(shape).init, jax.random.key(0), rows)))
    assert (shape.depth, shape.width, shape.heads, round(count, -7)) == (12, 1024, 8, 290_000_000)
