"""What every family of algorithms shares: the contract with the pipeline, metrics, blocks and the estimator base."""
