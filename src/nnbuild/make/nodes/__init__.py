"""The nodes of a spec tree. Each holds its weights, its target and its claims side by side."""
