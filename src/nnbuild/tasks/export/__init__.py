"""Writing a network for another tool, only if the file keeps the network's guarantee."""
