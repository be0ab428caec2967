"""The trusted steps of a proof: exact graphs in rationals, and enclosures in floating point."""
