"""From settings to a finished workdir."""
