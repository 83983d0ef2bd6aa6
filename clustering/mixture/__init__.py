"""Gaussian mixtures: the 14 covariance models, EM over blocks, and the choice of model and K."""
