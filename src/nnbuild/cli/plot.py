def plot() -> None:
    """Draw a network's error, its widths or its tree."""
