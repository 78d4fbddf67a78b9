paper:
  seeds: {mice_genotypes: 5, alzheimer_csf: 5, breast_cancer: 5, pima: 5}
reduced:
  seeds: {mice_genotypes: 1, alzheimer_csf: 3, breast_cancer: 3, pima: 3}
  changes: {mice_genotypes: {search.lambdas: 5, search.epochs: 40, ensemble.size: 20}}
