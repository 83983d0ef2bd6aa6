"""A table as parts in key order, and the memory, scratch space and workers that process them."""
