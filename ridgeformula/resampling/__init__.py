"""Who trains and who tests, the pilot, and the error of prediction that follows at every k."""
