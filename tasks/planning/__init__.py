"""What a plan is made of, what it costs, and how a worker runs a unit of it."""
