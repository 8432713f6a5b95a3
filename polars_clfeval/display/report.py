"""The report as an object: shown in a notebook, or saved."""

import os
from dataclasses import dataclass

from polars_clfeval.display.files import write_whole


@dataclass(frozen=True, repr=False)
class Report:
    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        with write_whole(path) as file:
            file.write(self.html.encode())
