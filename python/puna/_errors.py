"""The exceptions."""


class Error(Exception):
    """Any failure of the library, such as of a model's file, the network or a device."""

    __module__ = "puna"


class ArgumentError(Error, ValueError):
    """An argument or an option is wrong, or asks for what the model cannot do."""

    __module__ = "puna"


class ContextError(ArgumentError):
    """The input is longer than the model's context."""

    __module__ = "puna"
