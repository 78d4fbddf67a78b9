# Mbuvha et al.: a plain MLP, scored by its first layer's weights.
knockoffs: {combine: evalues}
search: {learner: mlp, lambdas: [1.0e-9], depths: [1], width: 10, activation: tanh, dropout: 0,
         epochs: 60, batch_size: 64, learning_rate: 0.005}
ensemble: {rule: best}
