"""Tracking between keyframes: optical flow, checked against the keyframes on both sides."""
