"""From tables to the numbers that a detector works on: columns, statuses, times and machines."""
