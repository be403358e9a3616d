"""The page behind ``hastings explore``, and the server that runs the engine for it."""
