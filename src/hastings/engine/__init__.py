"""Random streams, the accept rule and the step loop."""
