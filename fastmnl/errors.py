"""Errors that say more than their built-in base."""


class PrecisionError(ValueError):
    """The arms played cover some direction too little for float64. A larger `regularization` mends it."""

    def __init__(
        self,
        message: str = "precision is lost: the arms played cover some direction too little for so small "
        "a ridge; raise `regularization`",
    ) -> None:
        super().__init__(message)


class FormatError(ValueError):
    """A stored file is damaged, foreign, or of a newer format."""
