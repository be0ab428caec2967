"""From a formula to the smallest network that is proved to meet a tolerance."""
