"""The default move's part for integer parameters: exact steps, short and long, that carry tied reals along."""
