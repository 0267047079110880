"""Asking an OpenAI-compatible server for JSON. This is the only code that sends anything to a model."""

import json
import threading
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any

from backstory.model.replies import object_with, text_of
from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job
from backstory.system.markdown import shorten
from backstory.system.redaction import redact
from backstory.system.settings import Settings

if TYPE_CHECKING:
    from openai import APIStatusError

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 90.0
_LONGEST_PAUSE_SECONDS = 10.0
_ADVICE = {
    401: "Check the api_key setting.",
    403: "Check the api_key setting.",
    404: "Check the model and base_url settings.",
    429: "Check your quota, or try again later.",
}


class ModelError(BackstoryError):
    """The model gave no usable answer."""


class TooLong(ModelError):
    """The prompt does not fit the model's context."""


class _Passing(ModelError):
    """A fault that another attempt may not meet."""

    def __init__(self, message: str, pause: float = 0.25) -> None:
        super().__init__(message)
        self.pause = pause


class Client:
    def __init__(self, settings: Settings, job: Job) -> None:
        self._settings = settings
        self._job = job
        self._json_mode = True

    def ask(self, system: str, prompt: str, key: str) -> dict[str, Any]:
        """The JSON object with `key` that the model answers. Raises ModelError, with the cause."""
        if not self._settings.model:
            raise ModelError("No model is set. Name one in the model setting.")
        if not self._settings.base_url and not self._settings.api_key:
            raise ModelError("The model has no server. Set api_key for OpenAI, or base_url for another server.")
        attempt = 1
        while True:
            try:
                if found := object_with(key, self._cancellable(self._hide(system), self._hide(prompt))):
                    return found
                raise _Passing("The model did not answer with the JSON that was asked for. Try another model.", 0)
            except _Passing as fault:
                if attempt == _ATTEMPTS or fault.pause > _LONGEST_PAUSE_SECONDS:
                    raise
                self._job.cancelled.wait(fault.pause)
                attempt += 1

    def _hide(self, text: str) -> str:
        return redact(text, also=[self._settings.api_key]).encode(errors="replace").decode()

    def _cancellable(self, system: str, prompt: str) -> str:
        """A blocked read cannot be interrupted on every platform, so it runs in a thread that can be left behind."""
        self._job.check()
        reply: Future[str] = Future()

        def send() -> None:
            try:
                reply.set_result(self._send(system, prompt))
            except ModelError as error:
                reply.set_exception(error)
            finally:
                if not reply.done():
                    reply.set_exception(ModelError("The request to the model could not be made. Check base_url."))

        threading.Thread(target=send, name="model request", daemon=True).start()
        while not wait([reply], timeout=0.1).done:
            self._job.check()
        return reply.result()

    def _send(self, system: str, prompt: str) -> str:
        import openai

        server = self._hide(self._settings.base_url) or "OpenAI"
        try:
            with openai.OpenAI(
                base_url=self._settings.base_url or None,
                api_key=self._settings.api_key or "none",  # The package wants a key even where the server does not.
                timeout=openai.Timeout(_TIMEOUT_SECONDS, connect=5.0),
                max_retries=0,
            ) as client:
                response = client.chat.completions.with_raw_response.create(
                    model=self._settings.model,
                    messages=[{"role": "system", "content": system}, {"role": "user", "content": prompt}],
                    response_format={"type": "json_object"} if self._json_mode else openai.omit,
                )
                return text_of(json.loads(response.text))
        except openai.APITimeoutError as error:
            raise ModelError(f"The model at {server} did not answer in time. Try a smaller model.") from error
        except openai.APIConnectionError as error:
            raise _Passing(f"The connection to {server} failed. Start the server, or check base_url.") from error
        except openai.APIStatusError as error:
            raise self._refusal(server, error) from error
        except json.JSONDecodeError as error:
            raise ModelError(f"{server} did not answer with JSON. Check base_url: it usually ends in /v1.") from error

    def _refusal(self, server: str, error: "APIStatusError") -> ModelError:
        status = error.status_code
        said = error.body.get("message", "") if isinstance(error.body, dict) else error.body or ""
        detail = shorten(self._hide(str(said)), 160).rstrip(".")
        message = f'{server} answered {status}: "{detail}". {_ADVICE.get(status, "See the server log.")}'
        if status == 413 or (status == 400 and "context" in error.message.lower()):
            return TooLong(message)
        if status in (400, 422) and self._json_mode:
            self._json_mode = False
            return _Passing(message, 0)
        if status in (408, 429) or status >= 500:
            pause = error.response.headers.get("retry-after", "")
            return _Passing(message, float(pause)) if pause.isdecimal() else _Passing(message)
        return ModelError(message)
