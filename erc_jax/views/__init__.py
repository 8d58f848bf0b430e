"""Conversations laid out on the host as fixed-shape arrays."""
