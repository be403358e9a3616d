"""Values that are known only at run time, and the LLVM code that computes them."""
