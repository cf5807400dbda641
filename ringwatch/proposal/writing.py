"""Write the proposed configuration, with a comment on each guess."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from ringwatch.console import console
from ringwatch.errors import InputError
from ringwatch.proposal import roles
from ringwatch.proposal.sampling import Sample, sample_siblings, sample_tables
from ringwatch_jobs.settings import MOST_LINKS, LabelSettings
from ringwatch_jobs.storage import Place, locate

HELD_OUT_SHARE = 0.15


class Payments(NamedTuple):
    sample: Sample
    clock: roles.Clock
    label: roles.Label | None
    id: str | None
    parties: tuple[str, str]


class Labels(NamedTuple):
    """The lines of the section, and each sampled payment's label where that is known."""

    lines: list[str]
    values: pd.Series | None = None
    on_accounts: bool = False


def write_proposal(path: str, output: Path) -> None:
    if output.exists():
        raise InputError(f"{output} exists; move it away, or name another file with -o.")
    place = locate(path)
    with TemporaryDirectory() as copies:
        tables = sample_tables(place.resolve() if isinstance(place, Path) else place, Path(copies))
        payments = max(
            filter(None, map(_as_payments, tables)),
            key=lambda found: (bool(found.label), len(found.sample.rows)),
            default=None,
        )
        if not payments:
            doubts = "".join(
                f" Column {name!r} {doubt}." for table in tables for name, doubt in table.doubts.items()
            )
            raise InputError(
                f"{path} has no time and two parties that can be recognised "
                f"among {', '.join(tables[0].rows)}; "
                f"write the configuration by hand.{doubts}"
            )
        others = [] if payments.label else sample_siblings(payments.sample.path, Path(copies))
    folder = output.resolve().parent
    labels = _labels(payments, others, folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        output.write_text("\n".join(_lines(payments, labels, folder)) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from error
    console.print(
        f"{output.read_text(encoding='utf-8')}\nWrote {output}. "
        f"Check each guess, then: ringwatch check -c {output}"
    )


def _as_payments(sample: Sample) -> Payments | None:
    label, row_id = roles.find_label(sample.rows), roles.find_id(sample.rows)
    rest = sample.rows.drop(columns=list(filter(None, [label and label.column, row_id])))
    if (clock := roles.find_clock(rest)) and (
        parties := roles.find_parties(rest.drop(columns=list(clock.parts or [clock.column])))
    ):
        return Payments(sample, clock, label, row_id, parties)
    return None


def _line(key: str, value: Any, comment: str = "") -> str:
    spelled = yaml.safe_dump([value], default_flow_style=True, width=math.inf, allow_unicode=True).strip()[
        1:-1
    ]
    return f"{f'{key}: {spelled}':<38}  # {' '.join(comment.split())}" if comment else f"{key}: {spelled}"


def _path(place: Place, folder: Path) -> str:
    return (
        os.path.relpath(place, folder)
        if isinstance(place, Path) and place.is_relative_to(folder)
        else str(place)
    )


def _coding(label: roles.Label) -> list[str]:
    lines = [
        _line("  column", label.column, f"guess: {(label.values == 1).mean():.1%} of the sample is fraud")
    ]
    for key, codes in label.codes.items():
        if not set(codes) <= set(LabelSettings.model_fields[key].default):
            lines.append(_line(f"  {key}", codes, "guess"))
    return lines + [_line("  unlisted", "genuine", "guess: only frauds are marked")] * (
        not label.codes["genuine"]
    )


def _time_lines(key: str, clock: roles.Clock, comment: str) -> Iterator[str]:
    if clock.sql:
        yield _line("  derive", {clock.column: clock.sql}, "guess")
    yield _line(f"  {key}", clock.column, comment)
    for name, value in clock.keys.items():
        if name == "timezone" and key != "time":
            continue
        if clock.is_sure:
            yield _line(f"  {name}", value, "guess: compare it with the file")
        else:
            yield _line(f"  # {name}", value, "EDIT: the values allow other readings too; set the right one")


def _labels(payments: Payments, others: list[Sample], folder: Path) -> Labels:
    rows = payments.sample.rows
    if payments.label:
        return Labels(_coding(payments.label), payments.label.values)
    for table in others:
        label, column = (
            roles.find_label(table.rows),
            next(iter(roles.named("id", table.rows)), table.rows.columns[0]),
        )
        if _as_payments(table) or not (
            label or roles.named("outcome", [table.path.name.replace("s.", ".").rstrip("s")])
        ):
            continue
        lines = [_line("  path", _path(table.path, folder), "guess"), _line("  id", column, "guess")]
        lines += (
            _coding(label)
            if label
            else [_line("  unlisted", "genuine", "guess: the table lists frauds only")]
        )
        known_at = roles.find_clock(table.rows.drop(columns=column))
        if known_at and not known_at.unit:
            lines += _time_lines("known_at", known_at, "guess")
        if payments.id and (
            column == payments.id or not (roles.named("source", [column]) or "node" in column.lower())
        ):
            frauds = table.rows[column][label.values == 1] if label else table.rows[column]
            return Labels(lines, rows[payments.id].isin(frauds).astype(int))
        if table.rows[column].isin(rows[list(payments.parties)].stack()).any():
            return Labels(lines, on_accounts=True)
    return Labels(
        [_line("  column", "is_fraud", "EDIT: no label was found; name its column, or set path and id")]
    )


def _lines(payments: Payments, labels: Labels, folder: Path) -> Iterator[str]:
    (path, rows, doubts), clock, label, row_id, (source, target) = payments
    amount = next(
        iter(
            roles.named(
                "amount",
                [
                    name
                    for name in rows
                    if pd.api.types.is_numeric_dtype(rows[name].infer_objects())
                    or pd.api.types.infer_dtype(rows[name]) == "decimal"
                ],
            )
        ),
        None,
    )
    rest = [
        name
        for name in rows
        if name not in (row_id, clock.column, *clock.parts, source, target, amount, label and label.column)
    ]
    left_out = {name: why for name in rest if (why := roles.why_left_out(rows[name], clock, labels.values))}
    links = [name for name in rest if name not in left_out and roles.is_link(rows[name])][:MOST_LINKS]

    yield (
        f"# Proposed by `ringwatch init` from {len(rows):,} sampled rows. Relative paths start at this file."
    )
    is_inside = isinstance(path, Path) and folder.is_relative_to(path)
    yield _line("workspace", str(path.with_name(f"{path.name}-work")) if is_inside else "work")
    if labels.on_accounts:
        yield _line("task", "account", "guess: the labels are on parties")
    yield "transactions:"
    yield _line("  path", _path(path, folder))
    if row_id:
        yield _line("  id", row_id, "guess")
    yield from _time_lines("time", clock, "guess; set timezone unless days end at midnight UTC")
    if clock.unit:
        yield _line(
            "  time_unit", clock.unit, f"guess: the data then spans {np.ptp(clock.days.dropna()):,.0f} days"
        )
    yield _line("  source", source, "guess: who pays")
    yield _line("  target", target, "guess: who is paid")
    yield _line(
        "  shared_ids",
        roles.share_ids(rows, source, target),
        "guess: whether both name the same kind of account",
    )
    if amount:
        yield _line("  amount", amount, "guess")
    yield _line("  links", links, "guess: equal values join payments")
    yield _line(
        "  features",
        [name for name in rest if name not in (*left_out, *links)],
        "guess: each must be known at payment time",
    )
    yield from (f"  # Left out: {name!r}, as {why}." for name, why in left_out.items())
    yield from (f"  # EDIT: {name!r} {doubt}." for name, doubt in doubts.items())
    yield "labels:"
    yield from labels.lines
    if not labels.on_accounts or any("known_at" in line for line in labels.lines):
        yield from _windows(clock.days, labels.values)


def _windows(days: pd.Series, labels: pd.Series | None) -> Iterator[str]:
    """Validation and test each get their share of the sample's frauds, or failing that of its rows."""
    as_of = math.floor(days.max())
    delay = int(np.clip(round((as_of - days.min()) / 20), 1, 30))
    marks = days[labels == 1] if labels is not None and (labels == 1).sum() >= 20 else days
    ages = (as_of - delay - marks)[marks < as_of - delay]
    test, both = (
        math.ceil(ages.quantile(share * HELD_OUT_SHARE)) if len(ages) else share for share in (1, 2)
    )
    yield _line("  delay", f"{delay}d", "guess, to fit the data: set how long a label really takes to arrive")
    yield _line("history", f"{delay + 30}d", "how far back features and neighbours reach")
    yield _line(
        "split", {"train": "all", "validation": f"{max(both - test, 1)}d", "test": f"{test}d"}, "guess"
    )
