"""Estimates named parameters with Gaussian priors. This package knows nothing about optics."""
