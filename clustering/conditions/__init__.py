"""What sets a cluster apart from the other rows of its segment, column by column and as a short rule."""
