"""Columns of text become labels, numbers, times and cohorts, by the use that each is put to.

Every row has a say in a column's type, and a value that does not fit is an error, never a null.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from polars_clfeval.cli.read.times import TIME_REMEDY, parse_times
from polars_clfeval.cli.read.wanted import Wanted
from polars_clfeval.cli.series import nameless
from polars_clfeval.cli.terminal import note
from polars_clfeval.errors import ClfError, listing
from polars_clfeval.inputs.columns import column as column_named

_NOT_AVAILABLE = ["na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"]
_BOOLEANS = {"true": True, "false": False}
# A column to slice by with more values than this may be a measure, to be cut into ranges.
_FEW_VALUES = 32
# With more than this they are ids, among which near twins are no sign of a typing error.
_MANY_VALUES = 10_000
_TOTAL = r"(?i)(?:grand )?(?:totals?|sum):?"
_CODE = r"^[+-]?0\d"
_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:$|[ T])"


def _marked(mark: str) -> str:
    return rf"^[+-]?\d*[{mark}]\d+(?:[eE][+-]?\d+)?$"


def _grouped(mark: str, decimal: str = "") -> str:
    fraction = rf"(?:[{decimal}]\d*)?" if decimal else ""
    return rf"^[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+{fraction}$"


def _fits(typed: pl.Series, text: pl.Series) -> bool:
    return typed.null_count() == text.null_count()


def _without(text: pl.Series, unwanted: pl.Series) -> pl.Series:
    return text.set(unwanted.fill_null(False), None)


def _known(text: pl.Series, *more: str) -> pl.Series:
    """With null for NA and its like."""
    return _without(text, text.str.to_lowercase().is_in([*_NOT_AVAILABLE, *more]))


def _booleans(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)


def _cast(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null where the text is no such value. A query casts on every core, and a Series on one."""
    return text.to_frame().lazy().cast(dtype, strict=False).collect().to_series()


def _numbers(text: pl.Series) -> pl.Series:
    fractions = _cast(text, pl.Float64())
    if (fractions == fractions.floor()).all() and _fits(
        whole := _cast(text, pl.Int64()), fractions
    ):
        return whole
    return fractions


@dataclass(frozen=True)
class TextColumn:
    """`raw` holds the cells as they are written. `locate` says where a cell's text stands."""

    name: str
    raw: pl.Series
    wanted: Wanted
    locate: Callable[[str, str], str]
    dot_may_group: bool = False

    def text(self) -> pl.Series:
        # A quote after a space is no quote to the reader: 1, "cat".
        text = self.raw.str.replace(r'^ +"(.*)" *$', "$1").str.strip_chars()
        return _without(text, text.is_in(["", *self.wanted.null]))

    def words(self) -> pl.Series:
        """An accent is one and the same whether or not it is stored as a character of its own."""
        return self.text().str.normalize("NFC")

    def refuse(self, where: pl.Series, complaint: str) -> NoReturn:
        name, value = self.name, self.raw.filter(where)[0]
        raise ClfError(
            f"{self.wanted.columns[name].flag} column {name!r} holds {value[:80]!r}"
            f" {self.locate(name, value)}, {complaint}"
        )

    def as_number(self) -> pl.Series:
        if self.wanted.decimal != "," and not (self.dot_may_group or self.wanted.null):
            plain = _numbers(self.raw)
            if self._lacks_only_missing(plain):
                return plain
        text = _known(self.text(), "none")
        if not _fits(typed := self._numbers_or_booleans(text), text):
            self.refuse(
                typed.is_null() & text.is_not_null(),
                "which is not a number. Mend it, or name it with --null if it means no value.",
            )
        return typed

    def as_time(self) -> pl.Series:
        plain = parse_times(self.raw, self.wanted.time_format)
        if not self.wanted.null and self._lacks_only_missing(plain):
            return plain
        text = _known(self.text(), "nat")
        if not _fits(times := parse_times(text, self.wanted.time_format), text):
            self.refuse(times.is_null() & text.is_not_null(), TIME_REMEDY)
        return times

    def as_cohort(self) -> pl.Series:
        """Numbers only where that respells nothing, so that 007 and 1.10 stay as they are."""
        words = self.words()
        known = _known(words)
        if known.is_null().all():
            return words
        if _fits(flags := _booleans(known), known):
            return flags
        dotted = known.str.replace(",", ".", literal=True)
        numbers = _numbers(dotted)
        spelled = numbers.cast(pl.String)
        same = (dotted == spelled) | (dotted + ".0" == spelled)
        alike = same.all() and numbers.n_unique() == known.n_unique()
        grouped = known.str.contains(_grouped(",")).any()
        return numbers if _fits(numbers, known) and alike and not grouped else words

    def as_it_looks(self) -> pl.Series:
        """For a column whose use does not say what it holds."""
        text = _known(self.text())
        if text.is_null().all():
            return self.words() if self.text().is_not_null().any() else text.cast(pl.Null)
        if text.str.contains(_DATE).all():
            return self.as_time()
        if not text.str.contains(_CODE).any():
            typed = self._numbers_or_booleans(text)
            if _fits(typed, text):
                return typed
        return self.words()

    def numeric_labels(self) -> pl.Series:
        """Null for the labels that are words."""
        return self._numbers_or_booleans(_known(self.text()))

    def text_labels(self) -> pl.Series:
        """NA is missing where it cannot be a class, and a class where the user lists it."""
        words, wanted = self.words(), self.wanted
        listed = [*wanted.labels, *filter(None, [wanted.pos_label])]
        doubtful = words.is_not_null() & _known(words).is_null() & ~words.is_in(listed)
        if wanted.null or not doubtful.any():
            return words
        others = set(words.filter(~doubtful).drop_nulls()) - {wanted.pos_label}
        if wanted.labels or (wanted.pos_label is not None and others):
            return _without(words, doubtful)
        self.refuse(
            doubtful,
            f"which may be a class or a missing label. Pass --null {words.filter(doubtful)[0]!r}"
            " if it is missing, or --null '' if it is a class.",
        )

    def _lacks_only_missing(self, typed: pl.Series) -> bool:
        """Whether the cells could be read as they are, which spares tidying each one."""
        return (
            _fits(typed, self.raw) or _known(self.raw.filter(typed.is_null()).unique()).count() == 0
        )

    def _numbers_or_booleans(self, text: pl.Series) -> pl.Series:
        numbers = _numbers(self._with_decimal_points(text))
        if _fits(numbers, text):
            return numbers
        flags = _booleans(text)
        return flags if numbers.is_null().all() else numbers.fill_null(flags.cast(numbers.dtype))

    def _with_decimal_points(self, text: pl.Series) -> pl.Series:
        if self.wanted.decimal is not None:
            decimal = self.wanted.decimal
            group = "." if decimal == "," else ","
            grouped = text.str.contains(_grouped(group, decimal))
            text = _without(text, text.str.contains(group, literal=True) & ~grouped)
            return text.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
        commas, dots = (text.str.contains(_marked(mark)) for mark in ",.")
        remedy = "Name the decimal mark with --decimal , or --decimal ."
        if commas.any() and dots.any():
            self.refuse(commas, f"and also numbers with a point. {remedy}")
        mark, marked = (",", commas) if commas.any() else (".", dots)
        in_doubt = marked.any() and (mark == "," or self.dot_may_group)
        if in_doubt and text.filter(marked).str.contains(_grouped(mark)).all():
            self.refuse(marked, f"where {mark!r} may mark decimals or thousands. {remedy}")
        return text.str.replace(",", ".", literal=True) if mark == "," else text


def _labels(columns: Mapping[str, TextColumn], wanted: Wanted) -> dict[str, pl.Series]:
    """Truth and prediction are read alike: as numbers, unless their classes are words or codes."""
    known = {name: _known(column.text()) for name, column in columns.items()}
    listed = pl.Series([*wanted.labels], dtype=pl.String)
    if (
        any(name in wanted.as_text for name in columns)
        or (listed.cast(pl.Float64, strict=False).is_null() & _booleans(listed).is_null()).any()
        or any(text.str.contains(_CODE).any() for text in (listed, *known.values()))
    ):
        return {name: column.text_labels() for name, column in columns.items()}
    typed = {name: column.numeric_labels() for name, column in columns.items()}
    numeric = [name for name in columns if _fits(typed[name], known[name])]
    mixed = [name for name in columns if name not in numeric and typed[name].is_not_null().any()]
    for name in mixed:
        if numeric or typed[name].cast(pl.Float64).is_between(-1, 1).all():
            columns[name].refuse(
                typed[name].is_null() & known[name].is_not_null(),
                "among labels that are numbers or Booleans. Mend it, name it with --null if it"
                " means no label, or pass --as-text with the column if it is a class.",
            )
    return {
        name: column.text_labels()
        if mixed or name not in numeric
        else typed[name]
        if typed[name].is_not_null().any()
        else pl.Series([None] * len(column.raw))
        for name, column in columns.items()
    }


def _refuse_rows_that_are_no_data(
    columns: Mapping[str, pl.Series], wanted: Wanted, locate: Callable[[str, str], str]
) -> None:
    """Among text labels, a second header would pass for a class, and a total for a cohort."""
    if (
        len(columns) > 1
        and pl.select(
            pl.all_horizontal(cells == name for name, cells in columns.items()).any()
        ).item()
    ):
        name = next(iter(columns))
        raise ClfError(f"The header is repeated {locate(name, name)}. Pass the files one by one.")
    last = {name: cells[-1] for name, cells in columns.items() if len(cells) > 1}
    incomplete = any(not value and wanted.columns[n].role == "label" for n, value in last.items())
    for name, value in last.items() if incomplete else ():
        if re.fullmatch(_TOTAL, value or "") and (columns[name] == value).sum() == 1:
            raise ClfError(f"The row {locate(name, value)} is a {value!r}, not a case. Remove it.")


def note_near_twins(name: str, values: pl.Series) -> None:
    """They stay apart, since only the user knows whether they differ."""
    if values.dtype != pl.String or len(values) > _MANY_VALUES:
        return
    values = values.drop_nulls().unique(maintain_order=True)
    folded = values.str.normalize("NFKC").str.to_lowercase().str.replace_all("\u2019", "'")
    folded = folded.str.strip_chars_end(".")
    if (twice := folded.filter(folded.is_duplicated())).len():
        twins = listing(values.filter(folded == twice[0]).to_list())
        note(f"The column {name!r} has {twins}, which count apart.")


def typed_columns(
    raw: pl.DataFrame,
    wanted: Wanted,
    locate: Callable[[str, str], str],
    *,
    dot_may_group: bool = False,
) -> pl.DataFrame:
    """`dot_may_group` where the text comes from a place that writes a thousand as 1.000."""
    typed: dict[str, pl.Series] = {}
    distinct: dict[str, pl.Series] = {}
    labels: dict[str, TextColumn] = {}
    written = {cells.name: nameless(cells) for cells in raw}
    _refuse_rows_that_are_no_data(written, wanted, locate)
    for name, cells in written.items():
        role = wanted.columns[name].role
        # Where values repeat, each is read once.
        if role in ("label", "cohort") or cells.head(2 * _MANY_VALUES).n_unique() <= _MANY_VALUES:
            cells = distinct[name] = cells.unique(maintain_order=True)
        column = TextColumn(name, cells.cast(pl.String), wanted, locate, dot_may_group)
        if role == "label":
            labels[name] = column
        elif role == "number":
            typed[name] = column.as_number()
        elif role == "time":
            typed[name] = column.as_time()
        elif name in wanted.as_text:
            typed[name] = column.words()
        elif role == "cohort" or (role == "slice" and len(cells) <= _FEW_VALUES):
            typed[name] = column.as_cohort()
        else:
            typed[name] = column.as_it_looks()
    typed |= _labels(labels, wanted)
    for name in distinct:
        if wanted.columns[name].role in ("label", "cohort", "slice"):
            note_near_twins(name, typed[name])
    return _for_each_row(raw, distinct, typed)


def _for_each_row(
    raw: pl.DataFrame, distinct: Mapping[str, pl.Series], typed: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """A column that is in `distinct` has in `typed` only what each of those cells means."""

    def values(name: str) -> pl.Expr:
        if name not in distinct or raw.is_empty():
            return pl.lit(typed[name])
        places = pl.int_range(len(distinct[name]), eager=True, dtype=pl.UInt32)
        place = column_named(name).replace_strict(distinct[name], places).cast(pl.UInt32)
        return pl.lit(typed[name]).gather(place)

    return raw.lazy().select(values(name).alias(name) for name in raw.columns).collect()
