"""Single values, and the text that they stand for when they are used as names or keys."""

from typing import Self


class SpeltInteger(int):
    """A YAML integer such as `007`, which remembers its spelling in case it is a name."""

    spelling: str

    def spelt(self, spelling: str) -> Self:
        self.spelling = spelling
        return self


class SpeltFloat(float):
    """A YAML number such as `1.10`, which as a name must not turn into `1.1`."""

    spelling: str

    def spelt(self, spelling: str) -> Self:
        self.spelling = spelling
        return self


def as_text(value: str | float) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.spelling if isinstance(value, SpeltInteger | SpeltFloat) else str(value)
