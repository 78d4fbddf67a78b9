# As --exact: the finite-sample theorem holds for any number of draws, and the default is one.
knockoffs: {combine: evalues}
