"""Spec text to a tree of nodes and its settings, with places for messages."""
