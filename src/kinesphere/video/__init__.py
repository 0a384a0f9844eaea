"""Reading videos, streams and still images, selecting their lens, and writing video."""
