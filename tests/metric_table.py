"""`python -m tests.metric_table` rewrites the tables of docs/metrics.md from the catalog."""

from pathlib import Path

import polars_clfeval as ce

PAGE = Path(__file__).resolve().parents[1] / "docs" / "metrics.md"
MARKER = "<!-- The rest of this page is written by: python -m tests.metric_table -->\n"


def table_row(metric):
    takes = f"({', '.join(metric['parameters'])})" if metric["parameters"] else ""
    cells = [
        ", ".join(f"`{name}`" for name in [metric["name"] + takes, *metric["aliases"]]),
        metric["definition"].replace("|", r"\|"),
        f"{metric['low']:g} to {metric['high']:g}".replace("inf", "∞"),
        metric["better"] or "",
        (metric["undefined"] or "never").removeprefix("Undefined ").removesuffix("."),
    ]
    return "| " + " | ".join(cells) + " |"


def updated_page():
    lines = []
    for (family,), metrics in ce.list_metrics().group_by("family", maintain_order=True):
        lines += ["", f"## {family.capitalize()}", ""]
        lines += ["| metric | definition | range | better | null |", "|---|---|---|---|---|"]
        lines += map(table_row, metrics.rows(named=True))
    introduction, _ = PAGE.read_text(encoding="utf-8").split(MARKER)
    return introduction + MARKER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
