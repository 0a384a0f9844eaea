"""Estimators that run 2D models on virtual cameras."""
