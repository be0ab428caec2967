"""Values: a CNN and how it runs, ridge functions, and windows of a recording."""
