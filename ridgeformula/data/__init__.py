"""From any table to checked columns."""
