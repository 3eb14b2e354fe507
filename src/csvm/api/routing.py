"""scikit-learn's metadata routing: which of `sample_weight` and `groups` a method asks for."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

lazy from sklearn import get_config
lazy from sklearn.utils.metadata_routing import MetadataRequest

Request = bool | str | None
"""True to take it, False to leave it, or the name that it is passed under."""


class Routing:
    _requests: Mapping[tuple[str, str], Request] = {}  # By method and argument.

    def set_fit_request(self, **requests: Request) -> Self:
        """Say what a pipeline or a search passes on to `fit`, as in `sample_weight=True`."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: Request) -> Self:
        """Likewise for `score`."""
        return self._request("score", requests)

    def get_metadata_routing(self) -> Any:
        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name in self._metadata(method):
                # With None, scikit-learn refuses to pass it until the user has chosen.
                alias = self._requests.get((method, name))
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _metadata(self, method: str) -> list[str]:
        if not hasattr(self, method):
            return []
        names = inspect.signature(getattr(self, method)).parameters
        return [name for name in names if name not in ("X", "y")]

    def _request(self, method: str, requests: dict[str, Request]) -> Self:
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("Call sklearn.set_config(enable_metadata_routing=True) first.")
        for name in requests.keys() - self._metadata(method):
            raise TypeError(f"{type(self).__name__}.{method} takes no {name}.")
        asked = {(method, name): alias for name, alias in requests.items()}
        self._requests = {**self._requests, **asked}
        return self
