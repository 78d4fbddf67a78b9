# `raystab demo`: the breast cancer table that scikit-learn ships.
data: {path: "example:breast_cancer", target: diagnosis}
