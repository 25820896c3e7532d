"""Chat Completions, as OpenAI defined it and as everyone else bends it."""

from typing import Any

from bosal.core.entries import Reply, ToolResult, UserMessage
from bosal.core.errors import ProviderError
from bosal.core.events import Delta, ReasoningDelta, TextDelta
from bosal.core.messages import Json, Part, Reasoning, Text, ToolCall, Usage
from bosal.core.request import Request
from bosal.providers.dialects import base
from bosal.providers.dialects.base import Route, number, string, table, tables
from bosal.providers.dialects.errors import event_error
from bosal.providers.dialects.think_tags import ThinkTags

_REASONING_FIELDS = ("reasoning_content", "reasoning")


def path(route: Route) -> str:
    return "/chat/completions"


def headers(route: Route, key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def body(route: Route, request: Request) -> Json:
    quirks = route.vendor.quirks
    fields: Json = {"model": route.model, "stream": True, **_effort(route)}
    if "no_stream_options" not in quirks:
        fields["stream_options"] = {"include_usage": True}
    if "prompt_cache_key" in quirks and request.conversation:
        fields["prompt_cache_key"] = request.conversation
    if route.info.max_output and "no_output_limit" not in quirks:
        fields["max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"] = route.info.max_output
    if request.tools:
        fields["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
            }
            for tool in request.tools
        ]
    return {**fields, "messages": _messages(route, request)}


def _effort(route: Route) -> Json:
    quirks, effort = route.vendor.quirks, route.effort
    if effort is None:
        return {}
    if "effort_object" in quirks:
        return {"reasoning": {"effort": effort}}
    if "thinking_switch" in quirks and effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"reasoning_effort": effort}


def _messages(route: Route, request: Request) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        match message:
            case UserMessage():
                if "no_user_after_tool" in route.vendor.quirks and messages and messages[-1]["role"] == "tool":
                    messages.append({"role": "assistant", "content": "I have the results."})
                messages.append({"role": "user", "content": _user_content(message)})
            case Reply():
                messages.append(_assistant(route, message))
            case ToolResult():
                call_id = _call_id(route, message.call_id)
                messages.append({"role": "tool", "tool_call_id": call_id, "content": message.for_model})
    return messages


def _user_content(message: UserMessage) -> str | list[Json]:
    if not message.images:
        return message.text
    urls = [base.data_url(image.media_type, image.data) for image in message.images]
    return [{"type": "text", "text": message.text}, *({"type": "image_url", "image_url": {"url": url}} for url in urls)]


def _call_id(route: Route, original: str) -> str:
    if "short_call_ids" in route.vendor.quirks:
        return base.call_id(original, 9, exactly=True)
    return base.call_id(original, 40)


def _assistant(route: Route, reply: Reply) -> Json:
    quirks = route.vendor.quirks
    message: Json = {"role": "assistant", "content": reply.text}
    if "always_echo_reasoning" in quirks:
        message["reasoning_content"] = ""
    for part in base.replayable(reply, route):
        if isinstance(part, ToolCall):
            function = {"name": base.tool_name(part.name), "arguments": base.arguments_json(part)}
            call = {"id": _call_id(route, part.id), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call | (part.echo or {}))
        elif isinstance(part, Reasoning) and part.echo and "never_echo_reasoning" not in quirks:
            message |= _reasoning_echo(part.text, part.echo, reply.text)
    return message


def _reasoning_echo(reasoning: str, echo: Json, text: str) -> Json:
    """Reasoning goes back the way it came."""
    if "reasoning_details" in echo:
        return echo
    if echo.get("field") == "content":
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}
        return {"content": [thinking, *([{"type": "text", "text": text}] if text else [])]}
    return {echo["field"]: reasoning} if "field" in echo else {}


class _Call:
    def __init__(self, call_id: str) -> None:
        self.id = call_id
        self.name = ""
        self.arguments: list[str] = []
        self.echo: Json | None = None


class _Parser(base.Parser):
    def __init__(self) -> None:
        super().__init__()
        self._deltas: list[Delta] = []
        self._tags = ThinkTags()
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}

    def on_done(self) -> None:
        self.complete = self.ended = True

    def on_event(self, event: Json) -> list[Delta]:
        if usage := event.get("usage") or table(event.get("x_groq")).get("usage"):
            self._count(table(usage))
        if event.get("error"):
            raise event_error(event)
        choices = event.get("choices")
        choice = table(choices[0]) if isinstance(choices, list) and choices else {}
        deltas = self._take(table(choice.get("delta")))
        self._deltas += deltas
        if reason := choice.get("finish_reason"):
            self._finish(reason, choice)
        return deltas

    def _take(self, delta: Json) -> list[Delta]:
        deltas: list[Delta] = []
        for field in _REASONING_FIELDS:
            if thought := string(delta.get(field)):
                self._reasoning_field = field
                deltas.append(ReasoningDelta(thought))
                break  # A server that sends both fields sends the same text in each.
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, str):
            deltas += self._tags.feed(content)
        elif content:
            deltas += [each for chunk in tables(content) for each in self._take_chunk(chunk)]
        for detail in tables(delta.get("reasoning_details")):
            self._take_detail(detail)
        for piece in tables(delta.get("tool_calls")):
            self._take_call(piece)
        return deltas

    def _take_chunk(self, chunk: Json) -> list[Delta]:
        if chunk.get("type") != "thinking":
            return [TextDelta(string(chunk.get("text")))]
        self._reasoning_field = "content"
        return [ReasoningDelta(string(each.get("text"))) for each in tables(chunk.get("thinking"))]

    def _take_detail(self, detail: Json) -> None:
        last = self._details[-1] if self._details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(string(detail.get("type")))
        if field and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            joined = string(last.get(field)) + string(detail.get(field))
            last |= {name: value for name, value in detail.items() if value} | {field: joined}
        else:
            self._details.append(dict(detail))

    def _take_call(self, piece: Json) -> None:
        call_id, index = string(piece.get("id")), piece.get("index")
        function = table(piece.get("function"))
        name = string(function.get("name"))
        call = self._by_index.get(index) if isinstance(index, int) else next(reversed(self._calls), None)
        # Some servers give every call index 0, or none, so a new id starts a new call. With no ids either,
        # a name after finished arguments does.
        if call is None or (call_id and call.id and call_id != call.id) or (name and not call_id and _closed(call)):
            call = _Call(call_id)
            self._calls.append(call)
            self._by_index[number(index)] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments.append(base.argument_text(function.get("arguments")))
        if extra := piece.get("extra_content"):
            call.echo = {"extra_content": extra}

    def _finish(self, reason: Any, choice: Json) -> None:
        if reason == "error":
            raise event_error(choice if choice.get("error") else {"message": "The model failed in mid-reply."})
        if reason == "content_filter":
            raise ProviderError("refusal", "The provider's content filter stopped the reply.", code=reason)
        self.complete = True
        if reason in ("length", "model_length"):
            self.stop = "length"

    def _count(self, usage: Json) -> None:
        prompt = table(usage.get("prompt_tokens_details"))
        cached = prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
        self.usage = Usage(
            input_tokens=number(usage.get("prompt_tokens")),
            output_tokens=number(usage.get("completion_tokens")),
            cached_tokens=number(cached),
            reasoning_tokens=number(table(usage.get("completion_tokens_details")).get("reasoning_tokens")),
            cache_write_tokens=number(prompt.get("cache_write_tokens")),
        )
        if isinstance(cost := usage.get("cost"), int | float) and 0 <= cost < 1e9:
            self.cost = float(cost)

    def parts(self) -> list[Part]:
        deltas = [*self._deltas, *self._tags.held()]
        reasoning = "".join(each.text for each in deltas if isinstance(each, ReasoningDelta))
        text = "".join(each.text for each in deltas if isinstance(each, TextDelta))
        parts: list[Part] = []
        if self._details:
            parts.append(Reasoning(reasoning, {"reasoning_details": self._details}))
        elif reasoning:
            parts.append(Reasoning(reasoning, {"field": self._reasoning_field} if self._reasoning_field else None))
        if text:
            parts.append(Text(text))
        return parts + [ToolCall(each.id, each.name, "".join(each.arguments), echo=each.echo) for each in self._calls]


def _closed(call: _Call) -> bool:
    return bool(call.name and base.decode("".join(call.arguments).encode(errors="replace")))


def parser() -> base.Parser:
    return _Parser()
