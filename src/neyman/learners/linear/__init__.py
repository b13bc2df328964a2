"""Log-ratios that are linear in given features."""
