"""Arrays in, Matplotlib figures out. Import a module of this package only when a figure is wanted."""
