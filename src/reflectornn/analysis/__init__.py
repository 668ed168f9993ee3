"""Analyses n and k as the paper does: excitons, causality, sensitivity and scores."""
