"""Communities in the graph of nearest neighbours, for embeddings and other wide rows."""
