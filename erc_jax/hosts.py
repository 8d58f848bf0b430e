"""Several processes as one run. All compute together, and the first writes."""

import logging
import os
import re

import jax
import numpy as np
from jax.experimental import multihost_utils

from erc_jax.errors import UserError

_HEARTBEAT_SECONDS = 45  # A host that has lost another exits after this long.


def join() -> None:
    """Joins the hosts that `$ERC_JAX_HOSTS` names: `ADDRESS:PORT,COUNT,INDEX`, or `auto` on a TPU VM."""
    if not (named := os.environ.get("ERC_JAX_HOSTS")) or jax.distributed.is_initialized():
        return
    if named == "auto":
        jax.distributed.initialize(heartbeat_timeout_seconds=_HEARTBEAT_SECONDS)
    elif (parts := re.fullmatch(r"(.+:\d+),(\d+),(\d+)", named)) and int(parts[3]) < int(parts[2]):
        jax.distributed.initialize(
            parts[1],
            int(parts[2]),
            int(parts[3]),
            cluster_detection_method="deactivate",
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
            coordinator_bind_address=parts[1] if parts[1].startswith(("127.", "localhost:")) else None,
        )
    else:
        raise UserError(f"ERC_JAX_HOSTS is {named!r}; set it to auto, or to ADDRESS:PORT,COUNT,INDEX counted from 0")
    if not leads():
        logging.getLogger("erc_jax").setLevel(logging.WARNING)


def several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def index() -> int:
    """This host's number. Asking starts no device."""
    return jax.process_index() if jax.distributed.is_initialized() else 0


def leads() -> bool:
    return index() == 0


def on_any(flags: np.ndarray | bool) -> np.ndarray:
    """Which of the flags some host has set. It also waits for every host to get here."""
    return multihost_utils.process_allgather(np.asarray(flags)).any(0) if several() else np.asarray(flags)
