"""What toolrig's tool functions load."""

import os

from benchmarks.speed.sides import sample
from toolrig import tool

served = tool(repeatable="RECEIPTS" not in os.environ)(getattr(sample, os.environ["TOOLRIG_TOOL"]))
