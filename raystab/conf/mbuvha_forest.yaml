# Mbuvha et al.: a random forest, scored by the mean decrease in accuracy.
search: {learner: forest}
