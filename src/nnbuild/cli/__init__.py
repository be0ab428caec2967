"""The commands: arguments in, one task, a view out."""
