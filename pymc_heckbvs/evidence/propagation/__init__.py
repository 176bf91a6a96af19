"""At one value of z = atanh ρ, a normal approximation by expectation propagation."""
