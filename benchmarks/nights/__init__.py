"""How many broken nights the default gates hold, and how many honest ones."""
