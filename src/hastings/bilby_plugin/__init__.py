"""The sampler behind ``bilby.run_sampler(..., sampler="hastings")``. Only bilby imports it."""
