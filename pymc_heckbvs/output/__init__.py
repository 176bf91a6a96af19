"""Figures, tables for papers, and the report."""
