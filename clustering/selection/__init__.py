"""Choosing the number of clusters. This module imports nothing, so that a job can be checked without NumPy."""

K_CRITERIA = ("auto", "elbow", "silhouette", "calinski-harabasz", "davies-bouldin", "gap", "bic")
