# Gyawali et al., section 5.2 and appendix A. Run `raystab check` before trusting SCIT on a table.
fdr: 0.2
knockoffs: {model: scit, copies: 5, groups: none, combine: evalues}
search: {learner: deeplink, lambdas: 20, depths: [3], width: 50, epochs: 50, batch_size: 128}
ensemble: {rule: leverage, size: 100, quantile: 0.25}
