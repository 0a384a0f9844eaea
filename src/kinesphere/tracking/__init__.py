"""From frames to observations, and from observations to motion."""
