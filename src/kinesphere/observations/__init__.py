"""The image-free boundary between tracking and reconstruction."""
