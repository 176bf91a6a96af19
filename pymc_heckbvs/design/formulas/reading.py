"""Where a formula comes from decides what it may contain and what it means."""

from typing import NamedTuple


class Reading(NamedTuple):
    """A formula from a file is not trusted, and so may only do arithmetic on columns.

    One saved in format 3 or earlier is legacy. It keeps the meaning that its probabilities were
    computed with, which docs/publishing.md sets out.
    """

    is_trusted: bool = True
    is_legacy: bool = False


TYPED = Reading()
