"""Reads a column of numbers as people write them: ¥1,200, 1.234,5, (300), 12%, 3万."""

from dataclasses import dataclass

import polars as pl

_CURRENCY = r"[¥$€£₹₩]|(?:US|HK|NT|R)\$|CNY|RMB|USD|EUR|GBP|JPY|HKD|CHF"
UNIT = (
    rf"{_CURRENCY}|%|°[CF]|[mk]?[gl]|[mck]m|[KMGT]B|kWh?|k?m/[sh]|mph|lbs?|oz|ft|ms|secs?|mins?|hrs?|hours?|days?|pcs|units?"
    r"|公斤|公里|小时|分钟|[元件个台人次天吨米克箱瓶]"
)
SHAPE = (
    rf"^(?P<open>[-+(]?) ?(?P<before>{_CURRENCY})? ?(?P<sign>[-+(]?)(?P<digits>\d[\d., ']*?"
    r"|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    rf" ?(?P<scale>[万亿]?) ?(?P<after>{UNIT})?(?P<close>[-)]?)$"
)
_WITH_POINT = r"^(?:\d*|[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$"
_WITH_COMMA = r"^(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?$"
_NEVER_WITH_COMMA = ("¥", "$", "£", "元", "CNY", "RMB", "USD", "GBP", "JPY")


@dataclass(frozen=True)
class Numbers:
    parts: pl.DataFrame
    """For each distinct cell: its value with a decimal point, and with a decimal comma. Either may be null."""
    units: list[str]

    @property
    def decimal(self) -> str | None:
        """The mark that the column itself shows to be its decimal one."""
        point, comma = (self.parts[mark].is_null().sum() for mark in ".,")
        if point == comma:
            return "." if any(unit in _NEVER_WITH_COMMA for unit in self.units) else None
        return "." if point < comma else ","

    @property
    def doubtful(self) -> str | None:
        """A cell such as 1,234, whose value depends on the mark."""
        cells: list[str] = self.parts.filter(pl.col(".") != pl.col(","))["cell"].head(1).to_list()
        return cells[0] if cells else None

    def values(self, cells: pl.Series, decimal: str) -> pl.Series:
        read = self.parts.select(pl.coalesce(decimal, ".", ",")).to_series()
        return cells.replace_strict(self.parts["cell"], read, default=None, return_dtype=pl.Float64)


def read_numbers(cells: pl.Series) -> Numbers:
    tidy = pl.col("cell").str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace_all("’", "'")
    parts = pl.DataFrame({"cell": cells.drop_nulls().unique(maintain_order=True)})
    parts = parts.lazy().with_columns(found=tidy.str.extract_groups(SHAPE)).unnest("found").collect(engine="streaming")
    digits = pl.col("digits")
    is_negative = pl.concat_str("open", "sign", "close").is_in(["-", "()"])
    factor = pl.col("scale").replace_strict({"万": 1e4, "亿": 1e8}, default=1.0) * (1 - 2 * is_negative.cast(pl.Int8))

    def value(shape: str, thousands: str) -> pl.Expr:
        bare = digits.str.replace_all(f"[{thousands} ']", "").str.replace(",", ".", literal=True)
        number = (bare + pl.col("power").fill_null("")).cast(pl.Float64, strict=False) * factor
        return pl.when(digits.str.contains(shape) & number.is_finite()).then(number)

    units = parts.select(pl.coalesce("before", "after").drop_nulls().unique().sort()).to_series().to_list()
    return Numbers(parts.select("cell", value(_WITH_POINT, ",").alias("."), value(_WITH_COMMA, ".").alias(",")), units)
