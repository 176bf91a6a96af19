"""Posterior draws: by NUTS for one model, and by importance resampling for many."""
