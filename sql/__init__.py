"""SQL as text. Nothing here opens a connection."""
