# Gyawali et al., section 5.1: 300 settings for 300 epochs.
fdr: 0.2
knockoffs: {model: gaussian, copies: 1, groups: none, combine: evalues}
search: {learner: deeplink, lambdas: 100, depths: [1, 2, 3], width: 25, epochs: 300, batch_size: 32}
ensemble: {rule: leverage, size: 500, quantile: 1}
