"""Draws from one model's posterior, by NUTS.

A `Problem` here holds only that model's columns. A point is (α₀, α, θ₀, θ, τ, z).
"""
