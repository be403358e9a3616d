"""Turn a user's function into something that the engine can call, compiled where that is safe."""
