# Mbuvha et al.: a Bayesian net with an ARD prior. The paper gives no width.
search: {learner: ard, width: 10}
