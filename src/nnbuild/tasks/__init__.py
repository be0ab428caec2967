"""The jobs that users ask for. Only these join specs, proofs and files."""
