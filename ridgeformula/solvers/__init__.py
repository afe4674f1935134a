"""From a problem and a k to an `Estimate`."""
