"""From terms and columns to numeric rows: the spec, learning it, and assembling by it."""
