"""Finding a sign in recordings from one example."""
