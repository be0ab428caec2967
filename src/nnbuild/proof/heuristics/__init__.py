"""Where to look, where to split and when to stop. Nothing here can make a bound false."""
