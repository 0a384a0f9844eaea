"""Labeling of egocentric video with a second camera's skeleton."""
