"""The integral over z = atanh ρ."""
