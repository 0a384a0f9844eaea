"""Training data: motion capture, the dataset directory and the renderer."""
