# The net of Gyawali et al., on raystab's own choice of knockoffs.
search: {learner: deeplink, lambdas: 20, depths: [1, 2, 3], width: 25, epochs: 100, batch_size: 32}
