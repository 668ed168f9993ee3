"""From a result back to the inputs that it came from."""

from dataclasses import fields

from reflectornn.api.channel import Channel
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.errors import InputError
from reflectornn.retrieval.result import Result


def channels_of(result: Result) -> list[Channel]:
    """The channels as they were given, in ascending wavelength. A result of `retrieve` has one."""
    if result.channels:
        return [Channel(**{x.name: getattr(own, x.name) for x in fields(Channel)}) for own in result.channels]
    settings = result.settings
    if not (stack := result.stack or settings["stack"]):  # format version 1 kept only its text
        raise InputError(
            f"This needs a result whose stack was stated. Retrieve it again with one, such as {EXAMPLE}."
        )
    return [
        Channel(
            result.wavelength,
            result.spectra,
            stack=stack,
            bare=result.bare,
            noise=result.noise,
            **{
                name: settings[name]
                for name in ("quantity", "na", "angle", "polarisation")
                if name in settings
            },
        )
    ]
