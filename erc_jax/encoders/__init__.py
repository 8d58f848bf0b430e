"""Flax modules that turn a view's rows into a vector a turn, and the import of their weights."""
