"""Each module lists `WORKLOADS`: one family of algorithms beside its fastest peers."""
