"""Raw columns as features."""
