"""From a workdir and conversations to predictions and scores."""
