"""Simulation studies: designs by methods by replicates."""
