"""The generalized likelihood ratio test: is a sample like the reference?"""
