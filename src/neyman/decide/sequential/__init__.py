"""Change detection in a stream."""
