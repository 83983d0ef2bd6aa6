"""Clusters of any shape, from cuts of the minimum spanning tree of mutual reachability."""
