"""The ways in which a request to a board fails. Each has its own remedy, so each is its own class."""

from edge_bss.errors import EdgeBssError


class BoardError(EdgeBssError):
    """A request to a board failed. `kind` starts the message, and names the failure in JSON output."""

    kind = "failed"

    def __str__(self) -> str:
        return f"{self.kind}: {super().__str__()}"


class Unreachable(BoardError):
    """No answer came. A push that ends this way may or may not have been applied."""

    kind = "unreachable"


class Busy(Unreachable):
    """The board cannot serve this just now: it has too many requests, or cannot read its history."""


class WrongToken(BoardError):
    """The board does not know the token."""

    kind = "wrong token"


class CertificateChanged(BoardError):
    """Whatever answered does not hold the pinned certificate. The token was not sent."""

    kind = "certificate changed"


class Rejected(BoardError):
    """The board understood the request and refused it. Nothing changed."""

    kind = "rejected"


class NoSuchRoute(Rejected):
    """The board runs a release that lacks this."""


class Conflict(Rejected):
    """The push would have undone somebody else's."""
