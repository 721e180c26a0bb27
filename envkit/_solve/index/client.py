"""HTTP with pip's settings, time-outs and retries."""

import contextlib
import math
import ssl
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.redact import redact
from envkit._base.settings.network import pip_authorities
from envkit._base.settings.pip import PipSettings
from envkit._base.settings.uv import usual_index

AS_STORED = {"Accept-Encoding": "identity"}
RETRY_DELAYS = (0.5, 2.0, 8.0)
_LONGEST_DELAY = 60.0
_DEFAULT_TIMEOUT = "30"
_CHECK_SETTINGS = "Check the network, and the index and proxy that `pip config list` shows."


class HttpStatusError(EnvkitError):
    """The server replied with an error that a retry would not change."""

    def __init__(self, url: str, status: int) -> None:
        super().__init__(
            f"Cannot read {redact(url)}: HTTP {status}.",
            "Check the credentials in pip's index-url or in ~/.netrc."
            if status in (401, 403)
            else "Check that the index that `pip config list` shows carries this project.",
        )
        self.status = status


class _TransientError(Exception):
    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.delay = min(float(retry_after), _LONGEST_DELAY) if retry_after.isdecimal() else 0.0


class _VerifyingAdapter(HTTPAdapter):
    """An adapter that trusts the system's certificates and those of requests, as pip does."""

    def __init__(self) -> None:
        self._context = ssl.create_default_context()
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which pip does not ask for
        for place in pip_authorities(None):
            with contextlib.suppress(ssl.SSLError):  # an empty store
                self._context.load_verify_locations(*((None, place) if place.is_dir() else [place]))
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=self._context)


class _TrustingAdapter(HTTPAdapter):
    """An adapter that skips verification, mounted by host so that no redirect inherits it."""

    def send(self, *args: Any, **kwargs: Any) -> requests.Response:
        return super().send(*args, **{**kwargs, "verify": False})


class Client:
    """An HTTP session that follows pip's settings, and retries transient failures."""

    def __init__(self, settings: PipSettings) -> None:
        self.index_url, self._credentials = _split_index_url(settings)
        self._settings = settings
        self._timeout = _seconds(settings.timeout or _DEFAULT_TIMEOUT)
        self._session = requests.Session()
        self._session.mount("https://", _VerifyingAdapter())
        for host in settings.trusted_hosts:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
            self._session.mount(f"https://{host}/", _TrustingAdapter())
            self._session.mount(f"https://{host}:", _TrustingAdapter())

    def close(self) -> None:
        self._session.close()

    def download(self, url: str, headers: Mapping[str, str], into: IO[bytes]) -> requests.Response:
        """Replace the file's contents with the whole body of the reply.

        A request for a whole file as it is stored goes on from where a dropped connection stopped.
        """
        delays, received, furthest = iter(RETRY_DELAYS), 0, 0
        while True:
            try:
                into.seek(received)
                rest = {"Range": f"bytes={received}-"} if received else {}
                return self._attempt(url, {**headers, **rest}, into)
            except _TransientError as error:
                received = into.tell() if headers == AS_STORED else 0
                if received > furthest:
                    delays, furthest = iter(RETRY_DELAYS), received
                if (delay := next(delays, None)) is None:
                    raise EnvkitError(
                        f"Cannot read {redact(url)} in {len(RETRY_DELAYS) + 1} attempts: {error}.",
                        _CHECK_SETTINGS,
                    ) from None
                time.sleep(max(delay, error.delay))

    def _attempt(self, url: str, headers: Mapping[str, str], into: IO[bytes]) -> requests.Response:
        # requests' own messages quote URLs in forms that `redact` cannot recognise.
        try:
            with self._get(url, headers) as reply:
                _check_status(url, reply)
                _save_body(reply, into)
                return reply
        except requests.exceptions.SSLError:
            raise EnvkitError(
                f"Cannot read {redact(url)}: no verified TLS connection could be made.",
                "Set pip's `cert` to the certificates that sign this server's.",
            ) from None
        except requests.Timeout:
            raise _TransientError(f"no reply within {self._timeout:g} s") from None
        except requests.exceptions.ChunkedEncodingError:
            raise _TransientError("the reply was cut short") from None
        except requests.ConnectionError:
            raise _TransientError("the connection failed or stalled") from None
        except (requests.RequestException, ValueError) as error:
            raise EnvkitError(
                f"Cannot read {redact(url)}: {type(error).__name__}.", _CHECK_SETTINGS
            ) from None
        except OSError as error:
            raise EnvkitError(
                redact(f"Cannot read {url}: {error}."),
                "Check pip's certificate paths, and the free space for temporary files.",
            ) from None

    def _get(self, url: str, headers: Mapping[str, str]) -> requests.Response:
        is_on_index = urlsplit(url)[:2] == urlsplit(self.index_url)[:2]
        proxy = self._settings.proxy
        return self._session.get(
            url,
            headers=headers,
            auth=self._credentials if is_on_index else None,
            proxies={"http": proxy, "https": proxy} if proxy else None,
            verify=self._settings.cert or True,
            cert=self._settings.client_cert,
            timeout=self._timeout,
            stream=True,
        )


def client_for(url: str, settings: PipSettings) -> Client:
    """Return a client for one file, with the login of whichever of pip's indexes is on its host."""

    def host_of(address: str) -> tuple[str, str]:
        parts = urlsplit(address)
        return parts.scheme, parts.netloc.rpartition("@")[2]

    indexes = filter(None, (settings.index_url, *settings.extra_index_urls))
    same_host = [index for index in indexes if host_of(index) == host_of(url)]
    index = url if urlsplit(url).username or not same_host else same_host[0]
    return Client(replace(settings, index_url=index, no_index=False))


def _check_status(url: str, reply: requests.Response) -> None:
    status = reply.status_code
    if status in (408, 429) or (status >= 500 and status != 501):
        raise _TransientError(f"HTTP {status}", reply.headers.get("Retry-After", ""))
    if status not in (200, 206):
        raise HttpStatusError(url, status)


def _save_body(reply: requests.Response, into: IO[bytes]) -> None:
    if reply.status_code != 206:
        into.seek(0)
    into.truncate()
    for chunk in reply.iter_content(1 << 18):
        into.write(chunk)
    into.seek(0)


def _split_index_url(settings: PipSettings) -> tuple[str, tuple[str, str] | None]:
    """Return the index's URL without its credentials, and the credentials."""
    if settings.no_index:
        raise UsageError(
            "pip is set to use no index, so there are no published wheels to read.",
            "Set PIP_NO_INDEX=0 for this command.",
        )
    try:
        parts = urlsplit(settings.index_url or usual_index())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        # A malformed URL cannot be redacted, so it is not quoted.
        raise UsageError(
            "pip's index-url is not a valid http or https address.",
            "Set PIP_INDEX_URL to one, with any special characters in a password percent-encoded.",
        )
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
    if parts.username is None:
        return url, None
    return url, (unquote(parts.username), unquote(parts.password or ""))


def _seconds(timeout: str) -> float:
    try:
        seconds = float(timeout)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise UsageError(
            f"pip's timeout is {timeout!r}.", "Set it to a positive number of seconds."
        )
    return seconds
