"""The report as an object: shown in a notebook, or saved."""

import html
import os
from dataclasses import dataclass

from polars_clfeval.display.files import write_whole


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page that needs no network and no other file. `html` is its text.

    Examples
    --------
    >>> ce.datasets.fraud_log(1000).clf.report("y", "pred", title="Fraud model")
    <Report 'Fraud model': call .save(path) to write it>
    """

    title: str
    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. If that fails, a file that was there stays as it was.

        Examples
        --------
        >>> ce.datasets.fraud_log(1000).clf.report("y", "pred").save("report.html")
        """
        with write_whole(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: call .save(path) to write it>"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and script and the notebook's cannot reach each other.
        # There, a link to a section would lead to the notebook's own address.
        page = self.html + "<style>nav { display: none }</style>"
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts"'
            ' style="width: 100%; height: 48rem; border: 1px solid #d5dae1; resize: vertical"'
            f' srcdoc="{html.escape(page)}"></iframe>'
        )
