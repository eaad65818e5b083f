"""Checks of a running stack, local or deployed. `flag` is what a suggested command needs to reach it."""

from collections.abc import Iterator

import httpx

from toolrig_cli.doctor.findings import Finding, ok, problem, warning
from toolrig_cli.operations.agents import OrchestratorFailed, agent_names
from toolrig_cli.operations.secrets import MODEL, secrets_of
from toolrig_cli.operations.tools import registry_of
from toolrig_cli.target import Target
from toolrig_cli.terminal.text import counted

_HEALTHY = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")


def deployment(described: dict[str, str]) -> Iterator[Finding]:
    name, status = described["StackName"], described["StackStatus"]
    if status in _HEALTHY:
        yield ok(f"{name} is {status}")
    else:
        yield warning(f"{name} is {status}.", f"aws cloudformation describe-stack-events --stack-name {name}")


def api(target: Target) -> Iterator[Finding]:
    logs = "`toolrig dev` shows its log." if target.is_local else "Read the api function's log in CloudWatch."
    try:
        status = httpx.get(f"{target.url}/health", timeout=30, trust_env=not target.is_local).status_code
    except httpx.HTTPError as error:
        yield problem(f"{target.url} cannot be reached: {error}.", "Check the network.")
    else:
        yield ok("The API answers") if status == 200 else problem(f"GET /health answers {status}.", logs)


def agents(target: Target) -> Iterator[Finding]:
    try:
        yield ok(", ".join(agent_names(target)))
    except OrchestratorFailed as cause:
        yield problem(f"The orchestrator does not start: {cause}", "Check functions/orchestrator/agents.py.")


def registry(target: Target, flag: str) -> Iterator[Finding]:
    rows = registry_of(target).rows()
    yield ok(f"{counted(sum(bool(row.spec and row.enabled) for row in rows), 'tool')} enabled")
    for row in rows:
        if row.problem:
            yield warning(
                f"The row {row.name} is skipped: {row.problem}", f"toolrig tools remove {row.name}{flag}"
            )
    if disabled := " ".join(row.name for row in rows if row.spec and not row.enabled):
        yield warning(f"Disabled: {disabled}.", f"toolrig tools enable {disabled}{flag}")


def secrets(target: Target, flag: str) -> Iterator[Finding]:
    declared = [secret for secret in secrets_of(target) if set(secret.readers) - {MODEL}]
    missing = [secret for secret in declared if secret.set_at is None]
    for secret in missing:
        message = f"{secret.name} is not set. It is declared by {', '.join(secret.readers)}."
        yield warning(message, f"Unless it is optional: toolrig secrets set {secret.name}{flag}")
    if not missing:
        yield ok("Every secret that a tool declares is set")


def keys(target: Target, flag: str) -> Iterator[Finding]:
    if target.client("dynamodb").scan(TableName=target.outputs["KeysTable"], Limit=1)["Items"]:
        yield ok("The stack has an API key")
    else:
        yield warning("There is no API key, so nobody can call the API.", f"toolrig keys create OWNER{flag}")


def dead_letters(target: Target) -> Iterator[Finding]:
    url, measure = target.outputs["DeadLetterQueueUrl"], "ApproximateNumberOfMessages"
    attributes = target.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=[measure])[
        "Attributes"
    ]
    if count := int(attributes[measure]):
        fix = f"The attribute error_message of each says why. The queue is {url}"
        yield warning(f"The dead-letter queue holds {counted(count, 'message')}.", fix)
    else:
        yield ok("No dead letters")
