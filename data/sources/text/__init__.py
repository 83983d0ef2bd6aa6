"""Tables that people typed or exported as text: their encoding, layout and the types of their cells."""
