"""From increments and readings to decisions."""
