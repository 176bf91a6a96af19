"""Importance sampling, for the models whose posterior is far from normal."""
