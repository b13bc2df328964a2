"""One ratio for a range of parameters, and measurements with it by Neyman's construction."""
