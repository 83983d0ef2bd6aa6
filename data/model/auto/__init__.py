"""--scale auto: the decisions about each column, made once from a sample, and the transform that follows from them."""
