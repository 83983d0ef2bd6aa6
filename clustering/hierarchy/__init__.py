"""Trees of clusters, built from the rows up or from the whole table down, in SciPy's linkage format."""
