"""The density of a row as a smooth function of parameters, up to a factor that does not depend on them."""
