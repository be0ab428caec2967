"""Answering VNN-LIB queries, one at a time or from a list."""
