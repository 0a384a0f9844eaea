"""Gait analysis of walking and running."""
