"""From the typed form to LLVM's text."""
