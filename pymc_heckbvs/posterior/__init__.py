"""A Heckman model's parameters, data and priors, laid out for compiled code."""
