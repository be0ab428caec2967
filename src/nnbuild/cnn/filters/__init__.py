"""From a ridge function to short filters, and back."""
