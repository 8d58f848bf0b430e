"""Hidden states, gradients and token ids are those of transformers."""

import shutil

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.encoders.transformer import Transformer
from erc_jax.encoders.weights import origins
from erc_jax.settings import TextSettings
from tests import tiny

torch = pytest.importorskip("torch", reason="the comparison with transformers needs PyTorch")
transformers = pytest.importorskip("transformers")

TEXTS = ["Oh, you have got to be kidding me, the parcel is late again!", "That's okay.", "It was great"]


def compare(name, folder, relative=0):
    """The texts share one row here, and are a padded batch there. `relative` allows for rounding in large values."""
    import_encoder(TextSettings(name=name), folder)
    stored = StoredEncoder(folder)
    ids, bounds = stored.tokenizer.encode(TEXTS)
    texts = [[*stored.tokenizer.opening, *each, *stored.tokenizer.closing] for each in np.split(ids, bounds[1:-1])]
    lengths = [len(text) for text in texts]
    direction = np.random.default_rng(0).normal(size=(sum(lengths), stored.architecture.width)).astype(np.float32)

    theirs = transformers.AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    padded = torch.full(mask.shape, theirs.config.pad_token_id or 0)
    padded[mask] = torch.tensor(np.concatenate(texts))
    expected = theirs(padded, attention_mask=mask, output_hidden_states=True).hidden_states
    (expected[-1][mask] * torch.tensor(direction)).sum(-1).mean().backward()
    expected_gradients = {key: value.grad for key, value in theirs.named_parameters()}

    def loss(params):
        states, _ = Transformer(stored.architecture).apply(
            {"params": params},
            np.concatenate(texts)[None],
            np.concatenate([np.arange(length) for length in lengths])[None],
            np.repeat(np.arange(len(texts)), lengths)[None],
            np.eye(len(texts), dtype=bool)[None],
            np.arange(sum(lengths))[None],
        )
        return (states[-1][0] * direction).sum(-1).mean(), jax.numpy.concatenate(states)

    gradients, states = jax.jit(jax.grad(loss, has_aux=True))(stored.weights()["transformer"])
    np.testing.assert_allclose(states, torch.stack(expected)[:, mask].detach(), rtol=relative, atol=1e-4)
    gradients, largest = flatten_dict(gradients), 0
    assert gradients.keys() == dict(origins(stored.architecture)).keys()
    for path, origin in origins(stored.architecture):
        wanted = origin.convert(expected_gradients[origin.tensor].numpy())
        assert np.abs(gradients[path] - wanted).max() <= 1e-4 + relative * np.abs(wanted).max(), path
        largest = max(largest, np.abs(wanted).max())
    assert largest > 0.1  # So that 1e-4 is a real limit.


@pytest.mark.parametrize("kind", ["roberta", "xlm-roberta", "bert", "gpt2"])
def test_random_weights(kind, tmp_path):
    (source := tmp_path / "source").mkdir()
    size = tiny.write_tokenizer(source)
    tokenizer = transformers.GPT2Tokenizer if kind == "gpt2" else transformers.RobertaTokenizer
    tokenizer.from_pretrained(source).save_pretrained(source)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    sizes["pad_token_id"] = 1
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, vocab_size=size, **sizes))
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(source, max_shard_size="20KB")
    compare(str(source), tmp_path / "stored")


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "relative"),
    # GPT-2's states pass 2,000, where float32's own spacing is over 1e-4, and BERT has large gradients.
    [("FacebookAI/roberta-base", 0), ("google-bert/bert-base-uncased", 1e-4), ("openai-community/gpt2", 1e-4)],
)
def test_published_weights(name, relative, tmp_path):
    compare(name, tmp_path / "stored", relative)
    shutil.rmtree(tmp_path / "stored")


@pytest.mark.hub
@pytest.mark.parametrize(
    "name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-bert/bert-base-uncased"]
)
def test_published_tokenizers(name, tmp_path):
    import_encoder(TextSettings(name=name, pretrained=False), tmp_path / "stored")
    ours, theirs = StoredEncoder(tmp_path / "stored").tokenizer, transformers.AutoTokenizer.from_pretrained(name)
    for text in [*TEXTS, "", "我很高兴 <3 😀"]:
        assert [*ours.opening, *ours.encode([text])[0], *ours.closing] == theirs(text).input_ids
    typed, _ = ours.encode(["</s>", "a </s> b<s><pad> <mask>", "[SEP] [CLS]"])
    assert not set(typed) & set(theirs.all_special_ids)
