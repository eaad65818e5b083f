"""One message to the requests queue, and its run.

The run is followed in the journal. Receiving from the results queue would hide other people's results
from their consumers, and those consumers could take ours.
"""

import hashlib
import json
import time

from toolrig.agent.caller import Caller
from toolrig.agent.entry import compact_json
from toolrig.agent.errors import InvalidRequest, KeyReused
from toolrig.agent.facts import Request
from toolrig.agent.intake import ChatRequest, new_conversation_id, request_key
from toolrig.agent.reading import find_run, open_ledger
from toolrig.agent.views import Run, view_run
from toolrig_cli.operations.journal import journal_of
from toolrig_cli.target import Target

_POLL_SECONDS = 0.25
_SENT_FIELDS = ("message", "conversation_id", "agent", "idempotency_key", "correlation_id")


class QueuedMessage:
    def __init__(self, target: Target, request: ChatRequest) -> None:
        assert request.idempotency_key, "the key is how the message is found again"
        self._target, self._request, self._journal = target, request, journal_of(target)
        self._caller = Caller(target.outputs["QueueOwner"])
        self._key = request_key(self._caller.owner, request.idempotency_key)
        self.conversation_id = request.conversation_id or new_conversation_id(
            self._caller.owner, request.idempotency_key
        )

    def check(self) -> None:
        """Raises the Refusal that would put the message on the dead-letter queue, and never in the journal."""
        request = self._request
        if request.conversation_id is not None:
            open_ledger(self._journal, time, self._caller, request.conversation_id)
        if (earlier := self._journaled()) and earlier.text != request.message:
            raise KeyReused(
                "idempotency_key_reused", "This idempotency key was already used with another message."
            )
        if request.agent is not None and (agents := self._agents()) and request.agent not in agents:
            message = f"There is no agent named {request.agent!r}. There are: {', '.join(agents)}."
            raise InvalidRequest("unknown_agent", message)

    def send(self) -> str:
        """Returns SQS's id for the message."""
        fields = {name: getattr(self._request, name) for name in _SENT_FIELDS}
        body = compact_json({name: value for name, value in fields.items() if value is not None})
        body = body.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")  # SQS takes only what XML does.
        url, fifo = self._target.outputs["RequestsQueueUrl"], {}
        if url.endswith(".fifo"):  # A group for each conversation keeps its order and holds up no other.
            fifo = {"MessageGroupId": _digest(self.conversation_id), "MessageDeduplicationId": _digest(body)}
        return str(
            self._target.client("sqs").send_message(QueueUrl=url, MessageBody=body, **fifo)["MessageId"]
        )

    def wait(self, seconds: float) -> Run | None:
        """The run, once it has stopped or the time is up. None if the message has not left the queue."""
        until = time.monotonic() + seconds
        while (journaled := self._journaled()) is None:
            if time.monotonic() >= until:
                return None
            time.sleep(_POLL_SECONDS)
        ledger = open_ledger(self._journal, time, self._caller, self.conversation_id)
        while True:
            run = find_run(ledger, journaled.run_id)
            is_published = ledger.state.unpublished is not run
            if (run.status != "running" and is_published) or time.monotonic() >= until:
                return view_run(self.conversation_id, run)
            time.sleep(_POLL_SECONDS)
            ledger.catch_up()

    def _journaled(self) -> Request | None:
        seq = self._journal.find_key(self.conversation_id, self._key)
        return None if seq is None else self._journal.read(self.conversation_id, seq - 1, 1)[0].request

    def _agents(self) -> list[str]:
        """Empty if the orchestrator cannot say."""
        function = self._target.outputs["OrchestratorFunction"]
        answer = self._target.client("lambda").invoke(FunctionName=function, Payload=b'{"op": "agents"}')
        return sorted(json.load(answer["Payload"]).get("result", {}).get("agents", ()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
