"""Where the work is done: this thread, several threads, or the workers of an executor."""
