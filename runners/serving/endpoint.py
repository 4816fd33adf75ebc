"""A chat server's address, and what can be asked of it outside the timed requests."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx

from runners.errors import InputError, TransientError

_PATIENCE = 30.0


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str, api_key: str | None = None) -> "Endpoint":
        """Takes the address with or without the `/v1` that OpenAI's clients expect."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            httpx.URL(url)
        except (ValueError, httpx.InvalidURL):
            usable = False
        if not usable:
            raise InputError(f"expected an address such as http://127.0.0.1:8000, not {url!r}")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InputError("the API key has characters that an HTTP header cannot hold")
        return cls(url.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1"), api_key)

    @property
    def chat_url(self) -> str:
        return f"{self.base_url}/v1/chat/completions"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def get(self, path: str) -> httpx.Response | None:
        """The answer to a route that the server need not have, if it is a 200."""
        try:
            # A proxy named in the environment would be measured along with the server.
            response = httpx.get(
                self.base_url + path,
                headers=self.headers,
                timeout=_PATIENCE,
                trust_env=False,
                verify=self.base_url.startswith("https"),  # Loading certificates takes 30 ms.
            )
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise TransientError(f"cannot reach {self.base_url}: {error}") from None
        except httpx.HTTPError:
            return None
        return response if response.status_code == 200 else None

    def served_models(self) -> dict[str, str]:
        """The names that requests may use, each with the path that its model was loaded from."""
        response = self.get("/v1/models")
        try:
            models = response.json()["data"] if response else []
            return {str(model["id"]): str(model.get("root")) for model in models}
        except (ValueError, LookupError, TypeError):
            return {}


def request_name(model: str, served: dict[str, str]) -> str | None:
    """What the server calls a model, which differs under `--served-model-name`."""
    if model in served:
        return model
    return next((name for name, root in served.items() if root == model), None)
