# A linear statistic.
search: {learner: lasso, lambdas: 20}
