"""Recipes, the one training loop, and evaluation."""
