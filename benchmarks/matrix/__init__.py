"""Every feature through every interface, one thing varied at a time."""
