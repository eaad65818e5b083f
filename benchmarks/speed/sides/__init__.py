"""What is measured: each module is a Lambda handler, run in its own environment by `runtime.py`."""
