"""Conversations, and the corpora and files they come from."""
