"""Ready-made runs. Each module has `get_config(options)`, where `options` is what follows the colon."""
