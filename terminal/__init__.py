"""What the command line reads from the user, and what it shows."""
