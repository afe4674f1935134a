"""From the text of a formula to its terms, and from a term to its values."""
