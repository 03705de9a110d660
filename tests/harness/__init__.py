"""What the integration tests drive the lab with."""
