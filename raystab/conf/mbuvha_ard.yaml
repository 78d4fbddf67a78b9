# Mbuvha et al.: a Bayesian net with an ARD prior. The paper gives no width.
knockoffs: {combine: evalues}
search: {learner: ard, width: 10}
