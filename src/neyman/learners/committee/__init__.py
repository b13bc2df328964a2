"""The stack's small networks, trained in NumPy: JAX takes longer to start and compile than they take to learn."""
