"""Users' images, arrays, tables and trials, and the built-in data."""
