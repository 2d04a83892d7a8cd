"""What can go wrong between a caller and a server. Bad input raises the library's own errors."""

import httpx

from segfuse import InputError, LimitError

OPTIONS_TYPE = "urn:segfuse:options"
DRAWING_TYPE = "urn:segfuse:drawing"


class OptionError(InputError):
    """An option is wrong, or the server does not run the method: no other image would do better."""


class ServiceError(Exception):
    """The server gave no result, though not because of the input. `status` is the HTTP status."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class AccessError(ServiceError):
    """The key is missing or wrong, or the server does not answer to this host name."""


class NotFoundError(ServiceError):
    """There is no such job or file. A job may have expired, or belong to another key."""


class UnavailableError(ServiceError):
    """The server stayed unreachable or busy. It asked to be left for `retry_after` seconds."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class DrawingError(UnavailableError):
    """A worker has yet to finish the file."""


class ClosedError(ServiceError):
    def __init__(self, message: str = "the client was closed: make a new one") -> None:
        super().__init__(message)


class JobCanceledError(ServiceError):
    """The job was canceled, so it has no result."""


class JobFailedError(ServiceError):
    """The job was accepted, and then failed. `code` says how, such as `memory` or `time`."""

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


def error_of(answer: httpx.Response) -> InputError | ServiceError:
    """The error that an answer stands for, in the server's words."""
    message, status = message_of(answer), answer.status_code
    match status:
        case 401 | 403:
            return AccessError(message, status)
        case 404:
            return NotFoundError(message, status)
        case 413:
            return LimitError(message)
        case 422 if _problem_type(answer) == OPTIONS_TYPE:
            return OptionError(message)
        case 422:
            return InputError(message)
    return ServiceError(message, status)


def temporary_error_of(answer: httpx.Response, retry_after: float) -> UnavailableError:
    kind = DrawingError if _problem_type(answer) == DRAWING_TYPE else UnavailableError
    return kind(message_of(answer), answer.status_code, retry_after)


def _problem_type(answer: httpx.Response) -> object:
    try:
        return answer.json()["type"]
    except (ValueError, LookupError, TypeError):
        return None


def message_of(answer: httpx.Response) -> str:
    """A problem document's `detail`. A proxy, or another kind of server, sends none."""
    try:
        return str(answer.json()["detail"])
    except (ValueError, LookupError, TypeError):
        said = f"{answer.url.path} was answered with {answer.status_code} {answer.reason_phrase}"
    if answer.has_redirect_location:
        return f"{said}, to {answer.headers['Location']}: give the server's own address"
    return said
