"""The few calls that we make to Orthanc."""

import base64
import http.client
import json
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from quietct.errors import QuietCTError

_TIMEOUT_S = 120
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class Unreachable(Exception):
    """Orthanc is down or restarting. Nothing is wrong with the series at hand."""


class NotAllowed(QuietCTError):
    """No request will work until someone changes the login."""


class Refused(QuietCTError):
    """Orthanc turned down one request."""


class Missing(Refused):
    """What was asked for has been deleted."""


class Orthanc:
    """Talks to one address only: it follows no redirect and uses no proxy, since it carries patient data."""

    def __init__(self, url: str, username: str = "", password: str = "") -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.username is not None:
                raise QuietCTError("give Orthanc's login in ORTHANC_USERNAME and ORTHANC_PASSWORD, not in the address")
            self._connect = _CONNECTIONS[parts.scheme]
            if not self._connect(parts.netloc).host:
                raise ValueError(url)
        except (KeyError, ValueError, http.client.InvalidURL):
            raise QuietCTError("Orthanc's address looks like http://127.0.0.1:8042") from None
        self._host, self._root = parts.netloc, parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{self._host}{self._root}"
        login = base64.b64encode(f"{username}:{password}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}"} if username else {}

    def get(self, path: str) -> Any:
        try:
            return json.loads(self.request("GET", path))
        except ValueError:
            raise Refused(f"{self.url}{path} does not answer as Orthanc does") from None

    def request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        connection = self._connect(self._host, timeout=_TIMEOUT_S)
        try:
            connection.request(method, self._root + path, body, self._headers)
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"{self.url} cannot be reached ({error})") from error
        finally:
            connection.close()
        if response.status == HTTPStatus.OK:
            return content
        answer = f"{self.url}{path} answered {response.status} {response.reason}"
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise NotAllowed(f"{answer}: set ORTHANC_USERNAME and ORTHANC_PASSWORD to one of its RegisteredUsers")
        if response.status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT):
            raise Unreachable(answer)
        raise (Missing if response.status == HTTPStatus.NOT_FOUND else Refused)(answer)
