"""Retargeting: the tracked motion on a skinned GLB or VRM humanoid."""
