"""The same few replies, written by hand in each protocol. A new protocol must add its own.

In each, the model thought "5?" and said "Four", or called two tools. It read 2,006 tokens, of which
1,920 were cached, and wrote 300, of which 200 were reasoning.
"""
# ruff: noqa: RUF012

import json


def events(*each):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in each)


def rated(token, logprob, **more):
    return {"token": token, "logprob": logprob, **more}


def openai_tokens(pieces):
    return [rated(p, -0.5, top_logprobs=[rated("Five", -1), rated("Five", -9)]) for p in pieces]


class Chat:
    cap, streams_above = "max_tokens", None
    cut_off, blocked, failed = "length", "content_filter", "network_error"
    throttled = {"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}
    no_temperature = {
        "error": {"message": "No.", "param": "temperature", "code": "unsupported_value"}
    }

    def body(self, text="Four", finish="stop", **fields):
        message = {"content": text, "reasoning": "5?", **fields}
        return {
            "model": "served",
            "choices": [{"message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": 2006,
                "completion_tokens": 300,
                "prompt_tokens_details": {"cached_tokens": 1920},
                "completion_tokens_details": {"reasoning_tokens": 200},
            },
        }

    def calls(self, arguments, finish="stop"):
        add = {"id": "c1", "function": {"name": "add", "arguments": json.dumps(arguments)}}
        # A local server may give no id, and nothing for no arguments.
        now = {"function": {"name": "now", "arguments": ""}}
        return self.body(None, finish, tool_calls=[add, now])

    def tokens(self, *pieces):
        body = self.body("".join(pieces))
        body["choices"][0]["logprobs"] = {"content": openai_tokens(pieces)}
        return body

    def tiers(self):
        return [(self.body() | {"service_tier": "flex"}, "flex")]


class Responses(Chat):
    cap, streams_above = "max_output_tokens", 32_768
    cut_off, blocked, failed = "max_output_tokens", "content_filter", "cancelled"

    def body(self, text="Four", finish=None, more=(), **fields):
        def message(phase, text):
            content = [{"type": "output_text", "text": text, **fields}]
            return {"type": "message", "phase": phase, "content": content}

        thought = {"type": "reasoning", "summary": [{"text": "5?"}]}
        is_incomplete = finish in (self.cut_off, self.blocked)
        return {
            "model": "served",
            "status": "incomplete" if is_incomplete else finish or "completed",
            "incomplete_details": {"reason": finish} if is_incomplete else None,
            "error": None,
            "output": [thought, message("commentary", "Wait."), *(more or [message(None, text)])],
            "usage": {
                "input_tokens": 2006,
                "output_tokens": 300,
                "input_tokens_details": {"cached_tokens": 1920},
                "output_tokens_details": {"reasoning_tokens": 200},
            },
        }

    def calls(self, arguments, finish=None):
        add = {"call_id": "c1", "name": "add", "arguments": json.dumps(arguments)}
        now = {"call_id": "c2", "name": "now", "arguments": "{}"}
        return self.body(None, finish, [{"type": "function_call", **each} for each in (add, now)])

    def tokens(self, *pieces):
        return self.body("".join(pieces), logprobs=openai_tokens(pieces))

    def stream(self):
        return [
            {"type": "response.created", "response": {"status": "in_progress", "output": []}},
            *({"type": "response.output_text.delta", "delta": text} for text in ("Fo", "ur")),
            {"type": "response.completed", "response": self.body()},
        ]

    def stream_errors(self):
        error = self.throttled["error"]
        failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
        flat, nested = {"type": "error", **error}, {"type": "error", "error": error}
        return [events(each) for each in (flat, nested, failed)]


class Anthropic:
    cap, streams_above = "max_tokens", 21_333
    cut_off, blocked, failed = "max_tokens", "refusal", "server_interrupted"
    throttled = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
    no_temperature = {"error": {"message": "`temperature` is deprecated for this model."}}
    thought = {"type": "thinking", "thinking": "5?", "signature": "abc"}

    def body(self, text="Four", finish="end_turn", more=(), **usage):
        usage |= {"input_tokens": 86, "cache_read_input_tokens": 1920, "output_tokens": 300}
        return {
            "model": "served",
            "content": [self.thought, {"type": "text", "text": text}, *more],
            "stop_reason": finish,
            "usage": usage | {"output_tokens_details": {"thinking_tokens": 200}},
        }

    def calls(self, arguments, finish="tool_use"):
        add = {"id": "c1", "name": "add", "input": arguments}
        now = {"id": "c2", "name": "now", "input": {}}
        return self.body("", finish, [{"type": "tool_use", **each} for each in (add, now)])

    def tiers(self):
        return [
            (self.body(service_tier="priority", speed="standard"), "priority"),
            (self.body(service_tier="standard", speed="fast"), "fast"),
        ]

    def stream(self):
        def delta(index, **fields):
            return {"type": "content_block_delta", "index": index, "delta": fields}

        opening = self.body(finish=None) | {"content": []}
        opening["usage"]["output_tokens"] = 1
        closing = {"input_tokens": None, "output_tokens": 300}
        return [
            {"type": "message_start", "message": opening},
            delta(0, type="thinking_delta", thinking="5?"),
            *(delta(1, type="text_delta", text=text) for text in ("Fo", "ur")),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": closing},
        ]

    def stream_errors(self):
        return ["event: error\n" + events(self.throttled)]


class Gemini:
    cap, streams_above = "maxOutputTokens", 32_768
    cut_off, blocked, failed = "MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL"
    throttled = {"error": {"code": 429, "message": "Slow down.", "details": [{"retryDelay": "7s"}]}}
    no_temperature = {"error": {"code": 400, "message": "temperature is not supported."}}

    def body(self, text="Four", finish="STOP", more=(), **usage):
        parts = [{"text": "5?", "thought": True}, {"text": text}, *more]
        usage |= {"promptTokenCount": 2006, "cachedContentTokenCount": 1920}
        return {
            "modelVersion": "served",
            "candidates": [{"content": {"parts": parts}, "finishReason": finish}],
            "usageMetadata": usage | {"candidatesTokenCount": 100, "thoughtsTokenCount": 200},
        }

    def calls(self, arguments, finish="STOP"):
        add = {"id": "c1", "name": "add", "args": arguments}
        return self.body("", finish, [{"functionCall": each} for each in (add, {"name": "now"})])

    def tokens(self, *pieces):
        rivals = [{"token": "Five", "logProbability": each} for each in (-1, -9)]
        body = self.body("".join(pieces))
        body["candidates"][0]["logprobsResult"] = {
            "chosenCandidates": [{"token": piece, "logProbability": -0.5} for piece in pieces],
            "topCandidates": [{"candidates": rivals} for _ in pieces],
        }
        return body

    def tiers(self):
        return [
            (self.body(serviceTier="flex"), "flex"),
            (self.body(trafficType="ON_DEMAND_PRIORITY"), "priority"),
            (self.body(trafficType="ON_DEMAND"), "standard"),
            (self.body(trafficType="TRAFFIC_TYPE_UNSPECIFIED"), None),
        ]

    def stream(self):
        last = self.body("")
        last["candidates"][0]["content"]["parts"] = [{"text": ""}]
        return [self.body(finish=None) | {"usageMetadata": {"promptTokenCount": 2006}}, last]

    def stream_errors(self):
        return [events(self.throttled), json.dumps(self.throttled, indent=2) + "\n"]


CASES = {"openai": Chat(), "responses": Responses(), "anthropic": Anthropic(), "gemini": Gemini()}
