# Mbuvha et al.: a random forest, scored by the mean decrease in accuracy.
knockoffs: {combine: evalues}
search: {learner: forest}
