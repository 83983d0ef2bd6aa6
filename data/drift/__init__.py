"""How a table differs from the one that was published, and whether that is more than it usually moves."""
