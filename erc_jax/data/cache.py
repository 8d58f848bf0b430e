"""Where downloads, builds and anything else that can be made again are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Returns `$ERC_JAX_CACHE`, or else the user's cache folder for erc_jax. It may not exist yet."""
    return Path(os.environ.get("ERC_JAX_CACHE") or platformdirs.user_cache_dir("erc_jax")).expanduser().absolute()
