"""Sign-language analysis: hand, head and face signals, and the intervals derived from them."""
