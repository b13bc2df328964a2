"""Other libraries' classifiers as learners."""
