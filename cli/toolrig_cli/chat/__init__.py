"""`toolrig chat`: follow a run, show it, and ask the person when it pauses."""
