"""K-means: Lloyd iterations over blocks, started by a search on a weighted sample."""
