"""The report that every kind of analysis returns, and its file formats."""
