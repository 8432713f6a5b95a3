"""The library's messages name Python arguments. Here they come to name flags."""

import re
from collections.abc import Iterable

import click

_PHRASES = {
    r"ce\.list_metrics\(\)": "clfeval list-metrics",
    r"y_score=\{label: column, \.\.\.\}": "--class-scores LABEL=COLUMN,...",
    r", or set one class against the rest with an expression such as pl\.col.*": ".",
    r"as with \.str\.strip_chars\(\)\.str\.to_lowercase\(\), ": "",
    r" \(A catalog metric goes in uncalled.*\)": "",
    r" To evaluate a column of the data, use group_by\(\)\.agg\.": "",
    r" Pass an expression that picks one\.": "",
    r"Drop one, or rename it with \.alias": "Ask for it once",
    r"Rename one with `\.alias`": "Name it once",
    r'as in maximize="f1" or minimize=cost': "as in --maximize f1 or --minimize '5*fn + fp'",
    r"\bce\.HIGHEST\b": "--reference-highest",
    r"\bThe level of ci\b": "--ci",
    r"\b[Uu]se confusion, which": "Drop --matrix for a table that",
    r"\b([Aa]sk|or use) metrics\b": r"\1 clfeval metrics",
    r"\bbest_threshold\b": "clfeval threshold",
    r"\bconfusion_matrix\b": "clfeval confusion --matrix",
    r"\b(per|weak|fairness)_(class|slices|gaps)\b": r"clfeval \1-\2",
}
# Users' own words stand in quotes, and stay as they are.
_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|(?<![\w=])"[^"]*\""""
_AFTER_A_BARE_NAME = r"column|expression|must|takes|gives|repeats|mixes|is|turns"


def with_flags(message: str, commands: Iterable[click.Command]) -> str:
    flags = {
        str(option.name): option.opts[0]
        for command in commands
        for option in command.params
        if isinstance(option, click.Option)
    }
    for phrase, said in _PHRASES.items():
        message = re.sub(
            f"(?:{phrase})|(?P<kept>{_QUOTED})",
            lambda found, said=said: found["kept"] or found.expand(said),  # type: ignore[misc]
            message,
        )
    # A plain word such as `count` is an argument only before = or at the start of a message.
    unmistakable = "|".join(name for name in flags if "_" in name)
    any_name = "|".join(flags)
    pattern = (
        rf"{_QUOTED}|(?<![\w-])(?P<keyword>{any_name})=(?:\"(?P<value>\w+)\"|\[\.\.\.\])?"
        rf"|(?<![\w-])(?P<name>{unmistakable})\b"
        rf"|^(?P<first>{any_name})(?=:| (?:{_AFTER_A_BARE_NAME})\b)"
    )

    def flagged(found: re.Match[str]) -> str:
        name = found["keyword"] or found["name"] or found["first"]
        if name is None:
            return found[0]
        has_value = found[0].endswith("=") and message[found.end() :][:1].isalnum()
        return flags[name] + (f" {found['value']}" if found["value"] else " " * has_value)

    return re.sub(pattern, flagged, message)
