"""From recordings to each machine's normal operation, and to a statistic with its threshold."""
