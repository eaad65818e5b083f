"""The HTTP routes, their authentication, and the chat page."""
