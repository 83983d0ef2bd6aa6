"""Databases as sources and as destinations. Each kind is one subclass of `database.Database`."""
