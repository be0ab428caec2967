"""What is particular to the audit of a CNN."""
