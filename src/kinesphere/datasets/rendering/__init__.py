"""Synthetic video of people with exact ground truth. The world frame has y down and the floor at y = 0."""
