"""Tables and plots. They take plain numbers and names, and keep the user's text as text."""
