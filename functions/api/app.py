"""The HTTP API: the FastAPI app under Mangum."""

from toolrig.aws.cold_start import starting_up

with starting_up():
    from toolrig.aws.api_function import api_handler

    handler = api_handler()
