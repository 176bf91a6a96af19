"""Maximum likelihood and Heckman's two-step estimator, for one choice of terms."""
