"""Declare options so that the help states their defaults."""

import argparse
from typing import Any


class Group:
    def __init__(self, parser: argparse.ArgumentParser, title: str = "") -> None:
        self.add = (parser.add_argument_group(title) if title else parser).add_argument

    def switch(self, flag: str, text: str) -> None:
        self.add(flag, action="store_true", help=text)

    def number(self, flag: str, default: Any, name: str, text: str, **more: Any) -> None:
        """`default` is a number, a list of them, or just the type if there is none."""
        if isinstance(default, type):
            self.add(flag, type=default, metavar=name, help=text)
            return
        each = default if isinstance(default, list) else [default]
        text += f" ({' '.join(map(str, each))})"
        self.add(flag, type=type(each[0]), default=default, metavar=name, help=text, **more)

    def choice(
        self, flag: str, choices: list[str], default: Any, text: str = "", **more: Any
    ) -> None:
        shown = default[0] if isinstance(default, list) else default
        text = "; ".join(filter(None, [shown and f"default: {shown}", text]))
        self.add(flag, choices=choices, default=default, help=text, **more)

    def repeated(self, flag: str, name: str, text: str, **more: Any) -> None:
        self.add(
            flag, action="append", default=[], metavar=name, help=f"{text}; repeatable", **more
        )
