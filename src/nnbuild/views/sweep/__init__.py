"""A sweep as a table or a figure."""
