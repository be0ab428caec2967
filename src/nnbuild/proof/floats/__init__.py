"""The second stage: that graph rounded to a tape, and enclosed on boxes by a compiled kernel."""
