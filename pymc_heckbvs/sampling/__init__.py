"""Posterior draws: by NUTS for one model, and by importance resampling for many.

A point is a model's (α₀, α, θ₀, θ, τ, z).
"""
