"""The numerics: rows -> factors -> spectrum -> inference. Arrays in, arrays out."""
