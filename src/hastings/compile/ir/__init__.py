"""The typed form of a function, between its bytecode and LLVM's text, and the passes over it."""
