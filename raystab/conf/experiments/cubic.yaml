paper: {n: 100, replicates: 100}
reduced: {n: 100, replicates: 30}
