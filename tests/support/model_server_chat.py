"""The Chat Completions side of ModelServer."""

import json

from tests.support.model_server_schemas import read_tools
from tests.support.model_server_script import (
    Raw,
    Seen,
    Turn,
    check_history,
    event_stream,
    openai_error,
    pieces,
    read_call,
    require,
)

error = openai_error


def read(path, body):
    model = body.get("model")
    require(model, "You must provide a model.")
    require(body.get("tools") != [], "tools is an empty array.")
    require("tools" in body or "tool_choice" not in body, "tool_choice is only allowed with tools.")
    require(body.get("stream") or "stream_options" not in body, "stream_options is only allowed with stream.")
    require(body.get("temperature", 0) is not None, "temperature is null.")
    functions = [tool["function"] for tool in body.get("tools", [])]
    tools = read_tools([(each["name"], each["parameters"], each.get("strict")) for each in functions], model)
    choice = body.get("tool_choice", "auto")
    forced = choice["function"]["name"] if isinstance(choice, dict) else None
    require(forced is None or forced in tools, f"tool_choice names {forced}, which is not among the tools.")
    system = [message for message in body["messages"] if message["role"] in ("system", "developer")]
    require(all(message["content"].strip() for message in system), "A system message is blank.")
    turns = [_turn(message, model) for message in body["messages"] if message not in system]
    check_history(turns, max_id_length=40)
    instructions = "\n".join(message["content"] for message in system)
    may_call = bool(tools) and choice != "none"
    return Seen("chat", model, instructions, turns, tools, may_call, forced, bool(body.get("stream")), body)


def _turn(message, model):
    require(message["role"] in ("user", "assistant", "tool"), f"{message['role']} is not a role.")
    require(message.get("tool_calls") != [], "tool_calls is an empty array.")
    listed = message.get("tool_calls", [])
    if listed and "gemini" in model:
        signature = listed[0].get("extra_content", {}).get("google", {}).get("thought_signature")
        require(signature, "Function call is missing a thought_signature.")
    calls = [
        read_call(call["function"]["name"], call["function"]["arguments"], call["id"]) for call in listed
    ]
    return Turn(message["role"], message.get("content") or "", calls, message.get("tool_call_id"))


def write(reply, seen):
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments_text}}
        | call.extra
        for call in reply.calls
    ]
    finish = reply.stop or ("tool_calls" if calls else "stop")
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": "chatcmpl-1", "created": 0, "model": seen.model}
    if not seen.stream:
        message = {"role": "assistant", "content": reply.text or None}
        message |= {"tool_calls": calls} if calls else {}
        message |= {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Raw({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    deltas = [{"role": "assistant"}]
    deltas += [{"reasoning_content": piece} for piece in pieces(reply.reasoning or "")]
    deltas += [{"content": piece} for piece in pieces(reply.text)]
    for index, call in enumerate(calls):
        deltas.append(
            {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        )
        for piece in pieces(call["function"]["arguments"] or ""):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if seen.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return event_stream([f"data: {event}\n\n" for event in [*events, "[DONE]"]], reply)
