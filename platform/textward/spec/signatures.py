"""Functions whose keywords are the keys of a schema."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(keywords: Iterable[inspect.Parameter]) -> Callable[[Function], Function]:
    """Replace the `**` parameter in a function's signature by these, ahead of its own keywords."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [it for it in signature.parameters.values() if it.kind != it.VAR_KEYWORD]
        late = [it for it in own if it.kind == it.KEYWORD_ONLY]
        whole = signature.replace(parameters=[*own[: len(own) - len(late)], *keywords, *late])
        vars(function)["__signature__"] = whole
        function.__annotations__ |= {it.name: it.annotation for it in whole.parameters.values()}
        return function

    return decorate
