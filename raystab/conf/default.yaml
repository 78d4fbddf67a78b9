# The defaults, as a start for your own file. docs/configuration.md lists every key.
fdr: 0.1
seed: 0
performance: auto
knockoffs: {model: auto, copies: auto, draws: auto, combine: pooled, groups: auto}
search: {learner: auto, method: grid, folds: 5, pack: auto}
ensemble: {rule: top_m, size: auto}
cluster: {address: null, cpus_per_trial: 1, gpus_per_trial: auto}
tracking: {uri: null, experiment: raystab}
