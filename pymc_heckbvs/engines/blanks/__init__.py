"""Integrate over covariates that are missing at random."""
