"""The one neighbour index, and the searches and spanning trees made with it."""
