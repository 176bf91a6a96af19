"""Coefficients, predictions and effects, averaged over models or for one."""
