"""The sparse Bayesian model of `learner: auto`."""
