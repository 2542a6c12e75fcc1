"""What each kind of server is sent, and where its answers are in what it sends back."""

import math
import re
from abc import ABC, abstractmethod
from typing import Any

from textward.base.errors import InputError
from textward.spec.service import Service

Input = str | tuple[str, str]

_ALL_LABELS = 1000
_TOP_LOGPROBS = 20  # the most that OpenAI gives
_PLACEHOLDER = re.compile(r"\{(text|pair)\}")
_DECORATION = " \t\r\n.,:;!*_`'\"“”"
_JUST_AHEAD = 1 + 1e-6


class Protocol(ABC):
    """A server's format. `detailed` says whether requests ask for every label's score."""

    path = ""  # added to a URL that has none
    largest_batch: int | None = None
    detailed = False

    def __init__(self, service: Service) -> None:
        self.service = service

    @abstractmethod
    def request(self, inputs: list[Input]) -> object: ...

    @abstractmethod
    def answers(self, reply: Any, count: int) -> list[Any]: ...

    def lacks_detail(self, answer: Any) -> bool:
        """Whether the server may say more about a text if it is asked to."""
        return False


class HuggingFace(Protocol):
    def request(self, inputs: list[Input]) -> object:
        items = [
            it if isinstance(it, str) else {"text": it[0], "text_pair": it[1]} for it in inputs
        ]
        return {"inputs": items} | ({"parameters": {"top_k": _ALL_LABELS}} if self.detailed else {})

    def answers(self, reply: Any, count: int) -> list[Any]:
        if not isinstance(reply, list):
            raise TypeError("it is no list")
        return [reply] if count == 1 < len(reply) and isinstance(reply[0], dict) else reply

    def lacks_detail(self, answer: Any) -> bool:
        return not isinstance(answer, list) or len(answer) < 2


class TextEmbeddingsInference(HuggingFace):
    path = "/predict"

    def request(self, inputs: list[Input]) -> object:
        """Each text is a list of its own, since the server takes two bare strings for one pair."""
        return {"inputs": [[it] if isinstance(it, str) else it for it in inputs]}

    def lacks_detail(self, answer: Any) -> bool:
        return False


class MLflow(Protocol):
    path = "/invocations"

    def request(self, inputs: list[Input]) -> object:
        if self.service.column is None:
            return {"inputs": inputs}
        return {"dataframe_records": [{self.service.column: it} for it in inputs]}

    def answers(self, reply: Any, count: int) -> list[Any]:
        return list(reply["predictions"])


class OpenAiChat(Protocol):
    """A language model that is prompted for a label. What it says decides, whatever its scores."""

    path = "/v1/chat/completions"
    largest_batch = 1

    def _prompt(self, given: Input) -> str:
        prompt = self.service.prompt or ""
        if isinstance(given, str) == ("{pair}" in prompt):
            raise InputError("A prompt holds {pair} when --pair-column is given, and only then.")
        text, pair = (given, "") if isinstance(given, str) else given
        # In one pass, so that braces in the user's text stay text.
        return _PLACEHOLDER.sub(lambda match: text if match[1] == "text" else pair, prompt)

    def request(self, inputs: list[Input]) -> object:
        return {
            "model": self.service.model,
            "messages": [{"role": "user", "content": self._prompt(*inputs)}],
            "temperature": 0,
            "max_tokens": self.service.max_tokens,
            "stream": False,
        } | ({"logprobs": True, "top_logprobs": _TOP_LOGPROBS} if self.detailed else {})

    def _shares(self, tokens: list[Any]) -> dict[str, float]:
        """The probability of each label, by the first token that is not decoration."""
        shares = dict.fromkeys(self.service.labels, 0.0)
        first: Any = next((it for it in tokens if it["token"].strip(_DECORATION)), {})
        for option in first.get("top_logprobs") or ():
            start = option["token"].strip(_DECORATION).casefold()
            fitting = [it for it in shares if start and it.casefold().startswith(start)]
            if len(fitting) == 1:
                shares[fitting[0]] += math.exp(option["logprob"])
        return shares

    def answers(self, reply: Any, count: int) -> list[Any]:
        choice = reply["choices"][0]
        said = (choice["message"]["content"] or "").strip(_DECORATION).casefold()
        named = (it for it in self.service.labels if it.strip(_DECORATION).casefold() == said)
        if (label := next(named, None)) is None:
            return [None]
        shares = self._shares((choice.get("logprobs") or {}).get("content") or [])
        if not shares[label]:
            return [label]
        rivals = [share for name, share in shares.items() if name != label]
        shares[label] = max(shares[label], max(rivals) * _JUST_AHEAD)
        return [{name: share / sum(shares.values()) for name, share in shares.items()}]

    def lacks_detail(self, answer: Any) -> bool:
        return True


PROTOCOLS: dict[str, type[Protocol]] = {
    "huggingface": HuggingFace,
    "tei": TextEmbeddingsInference,
    "mlflow": MLflow,
    "openai": OpenAiChat,
}
