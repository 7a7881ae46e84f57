"""From evidence to decisions: race models and psychometric functions."""
