"""Rules that learn classes trial by trial, and how well they predict a person who does."""
