"""Context models, by the `kind` that a config gives. A model's fields are the config's other keys."""

from erc_jax.context.base import Context, Mixed
from erc_jax.context.c_lstm import ContextualLstm
from erc_jax.context.cmn import Cmn
from erc_jax.context.dialogue_rnn import DialogueRNN
from erc_jax.context.memnet import Memnet
from erc_jax.context.memory import Memory
from erc_jax.context.mfn import Mfn
from erc_jax.context.none import NoContext
from erc_jax.context.skaig import Skaig, SkaigLearnedEdges
from erc_jax.context.tfn import Tfn

CONTEXTS: dict[str, type[Context]] = {
    "none": NoContext,
    "memory": Memory,
    "dialogue_rnn": DialogueRNN,
    "c_lstm": ContextualLstm,
    "memnet": Memnet,
    "cmn": Cmn,
    "tfn": Tfn,
    "mfn": Mfn,
    "skaig": Skaig,
    "skaig_learned_edges": SkaigLearnedEdges,
}

__all__ = ["CONTEXTS", "Context", "Mixed"]
