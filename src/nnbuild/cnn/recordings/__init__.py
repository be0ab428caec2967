"""Recordings: reading one, splitting it, and finding its held-out rows again."""
