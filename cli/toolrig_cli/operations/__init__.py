"""What the commands do to a stack with the rights of its operator, local or deployed."""
