"""Speed and memory beside PyTorch. docs/speed.md has the figures."""
