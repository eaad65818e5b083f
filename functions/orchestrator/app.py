"""The agent loop, for the agents in agents.py."""

from toolrig.aws.cold_start import starting_up

with starting_up():
    import agents

    from toolrig.aws.orchestrator_function import OrchestratorHandler

    handler = OrchestratorHandler(agents)
