import contextlib
import functools
import http.client
import os
import random
import re
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ._errors import WeirError
from ._json import decode

Token = str | Callable[[], str] | os.PathLike[str]

TIMEOUT = 40.0  # seconds; the server gives itself 30 to answer
TOKEN_DELAY = 3.0  # seconds for a new token to reach both sides


def pauses() -> Iterator[float]:
    """Yields the seconds to wait between the tries of one request."""
    pause = 0.05
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, 1)


def unanswered(error: WeirError) -> bool:
    return error.status in (0, 408) or error.status >= 500


class Connection:
    """Sends requests to the server. It follows no redirect, so the token goes nowhere else."""

    def __init__(self, url: str | None, token: Token | None) -> None:
        parts = urlsplit(url or os.environ.get("WEIR_URL") or "http://127.0.0.1:7411")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("the server's URL must look like http://HOST:PORT or https://HOST, with no password")
        if token is None:
            file = os.environ.get("WEIR_TOKEN_FILE")
            token = Path(file) if file else os.environ.get("WEIR_TOKEN")
        if not token:
            raise ValueError("there is no token: pass one, or set WEIR_TOKEN or WEIR_TOKEN_FILE")
        self._open: Callable[[], http.client.HTTPConnection] = (
            functools.partial(http.client.HTTPSConnection, parts.netloc, context=ssl.create_default_context())
            if parts.scheme == "https"
            else functools.partial(http.client.HTTPConnection, parts.netloc)
        )
        self._host, self._prefix = parts.netloc, parts.path.rstrip("/") + "/v1/"
        self._source, self._token = token, ""
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._pid = os.getpid()

    def request(self, path: str, body: bytes | None, retry_for: float, timeout: float = TIMEOUT) -> Any:
        """Sends a request until it is answered, or has failed for retry_for seconds."""
        failing_since = refused_since = 0.0
        pause = pauses()
        while True:
            try:
                return self.send(path, body, timeout)
            except WeirError as error:
                now = time.monotonic()
                failing_since = failing_since or now
                if error.status == 401 and not isinstance(self._source, str):
                    refused_since = refused_since or now
                    if now - refused_since >= TOKEN_DELAY:
                        raise
                elif not unanswered(error) or now - failing_since >= retry_for:
                    raise
            time.sleep(next(pause))

    def send(self, path: str, body: bytes | None, timeout: float = TIMEOUT) -> Any:
        """Sends one POST, or one GET if there is no body."""
        token = self._token = self._token or self._read_token()
        try:
            response, data = self._exchange(path, body, token, timeout)
        except (OSError, http.client.HTTPException) as error:
            self.close()  # the idle sockets are probably broken too
            raise WeirError(f"no answer from {self._host}: {error}".replace(token, "***")) from None
        status, detail = response.status, f"the answer of {self._host} is not Weir's: check the URL"
        if status == 204:
            return None
        with contextlib.suppress(ValueError, LookupError, TypeError):
            answer = decode(data)
            if status < 300:
                return answer
            detail = answer["detail"]
        if status == 401:
            self._token = ""
        wait = response.getheader("Retry-After", "")
        raise WeirError(f"HTTP {status}: {detail}".replace(token, "***"), status, int(wait) * 1000 if wait.isdecimal() else None)

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _exchange(self, path: str, body: bytes | None, token: str, timeout: float) -> tuple[http.client.HTTPResponse, bytes]:
        if self._pid != os.getpid():  # a forked process must not use its parent's sockets
            self.close()
            self._pid = os.getpid()
        try:
            link = self._idle.pop()
        except IndexError:
            link = self._open()
        try:
            link.timeout = timeout
            if link.sock is None:
                link.connect()
            link.sock.settimeout(timeout)
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            # The server refuses a large body without reading it. Its answer is still there to read.
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                link.request("GET" if body is None else "POST", self._prefix + path, body, headers)
            response = link.getresponse()
            data = response.read()
        except BaseException:
            link.close()
            raise
        self._idle.append(link)
        return response, data

    def _read_token(self) -> str:
        """Returns the first token of the source, which may be a list as the server reads it."""
        source = self._source
        try:
            if isinstance(source, os.PathLike):
                text = re.sub(r"(?m)(^|[ \t])#.*", "", Path(source).read_text("utf-8-sig"))
            else:
                text = source() if callable(source) else source
            token = re.split("[,\n]", text.strip())[0].strip()
        except Exception as error:
            raise WeirError(f"cannot read the token: {error}", 401) from error
        if not re.fullmatch("[ -~]+", token):
            raise WeirError("the token is empty, or has a character that is not printable ASCII", 401)
        return token
