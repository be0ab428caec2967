"""The trusted searches that put the rules together."""
