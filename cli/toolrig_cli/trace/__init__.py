"""`toolrig trace`: find a run, turn its events into spans, and draw them."""
