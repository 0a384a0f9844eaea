"""Simulated keypoints of captured and generated motion, for the lifting models."""
