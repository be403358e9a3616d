"""What a call means in compiled code: rules for Python's, NumPy's and SciPy's functions."""
