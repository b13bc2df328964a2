"""The frozen graph: building, scoring, saving and loading."""
