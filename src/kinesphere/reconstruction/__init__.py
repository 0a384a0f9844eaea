"""The second stage: from observed rays to 3D motion."""
