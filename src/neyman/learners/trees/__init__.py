"""Trees, grown by LightGBM and scikit-learn."""
