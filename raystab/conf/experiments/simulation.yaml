paper:
  {n: 1000, p: 500, signals: 25, replicates: 100, seeds: 5,
   amplitudes: {unit-norm: [10, 15, 20, 25, 30], raw: [10, 15, 20, 25, 30]}}
# One replicate of the paper's whole search.
single: {n: 1000, p: 500, signals: 25, replicates: 1, seeds: 1, amplitudes: {unit-norm: [20]}}
reduced:
  {n: 400, p: 200, signals: 20, replicates: 20, seeds: 5,
   amplitudes: {unit-norm: [10, 15, 20, 25, 30], raw: [10, 30]},
   changes: {search.lambdas: [0.001, 0.003, 0.01, 0.03], search.depths: [1], search.epochs: 60,
             search.learning_rate: 0.003, ensemble.size: 20}}
