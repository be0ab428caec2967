"""From a source and its claims to a report."""
