"""Fitting a ridge function to a formula or to samples."""
