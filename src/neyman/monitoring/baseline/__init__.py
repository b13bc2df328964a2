"""What a row should be, from the season, the given columns and its past."""
