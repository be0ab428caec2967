"""The formula language: parsed into expressions, and never executed."""
