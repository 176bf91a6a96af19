"""What a check needs of the results that it hands back to the user."""

from typing import Any, Protocol

from pymc_heckbvs.estimates.searched import Search


class Presented(Protocol):
    record: Search

    @property
    def median_model(self) -> Any: ...

    @property
    def notes(self) -> tuple[str, ...]: ...
