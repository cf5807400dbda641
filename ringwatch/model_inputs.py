"""The keys that give a model's inputs their meaning. A model scores only under the same values."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ringwatch.config import Config
from ringwatch_jobs.durations import format_duration
from ringwatch_jobs.lineage import trace

CODINGS = ("fraud", "genuine", "unknown")
SQL_TOKEN = re.compile(
    r"""
      (?P<opaque> \bidentifier\s*\( | [(,]\s*\* )
    | `(?P<quoted> (?:[^`]|``)* )`
    | \br'[^']*' | \br"[^"]*" | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | --[^\n]* | /\*.*?\*/
    | (?P<word> \w+ ) (?P<call> \s*(?=\() )?
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)

Inputs = dict[str, Any]


def model_inputs(config: Config) -> Inputs:
    inputs: Inputs = {"task": config.kind, "neighbours": config.most_neighbours}
    inputs |= label_inputs(config.labels.model_dump())
    if not config.dated:
        inputs |= {"split": node_split(config), "split.by": "column" if config.split.column else "hash"}
    if config.graph:
        for section, table in {"graph.nodes": config.graph.nodes, "graph.edges": config.graph.edges}.items():
            described = table.model_dump(include={"features", "relation", "undirected", "derive"})
            inputs |= {f"{section}.{key}": value for key, value in described.items()}
        return inputs
    columns = config.payments.model_dump(
        include={
            "timezone",
            "source",
            "target",
            "shared_ids",
            "amount",
            "type",
            "links",
            "features",
            "derive",
        }
    )
    return inputs | {
        **{f"transactions.{key}": value for key, value in columns.items()},
        "attributes": [
            table.model_dump(include={"key", "features", "derive"}) for table in config.attributes
        ],
        "labels.eligible": config.labels.eligible,
        "labels.delay": format_duration(config.delay),
        "history": format_duration(config.lookback),
    }


def label_inputs(labels: Mapping[str, Any]) -> Inputs:
    """From the `labels` section of a configuration, which may be one that an earlier release stored."""
    keys = ("column", "known_at", "unlisted", "derive", *CODINGS)
    return {f"labels.{key}": labels[key] for key in keys if key in labels}


def node_split(config: Config) -> str | dict[str, Any] | None:
    """What decides whose undated labels are inputs."""
    if config.dated:
        return None
    return config.split.column or {"seed": config.seed, "test": config.split.test > 0}


def changed_inputs(card: dict[str, Any], config: Config) -> list[str]:
    """A key that the model did not store is taken to be unchanged."""
    now = model_inputs(config)
    then = now | card["inputs"]
    codes = _listed_codes(then) & _listed_codes(now)
    then, now = (_what_matters(inputs, config, codes) for inputs in (then, now))
    return [
        f"{key} was {then[key]!r} and is now {value!r}" for key, value in now.items() if then[key] != value
    ]


def _listed_codes(inputs: Inputs) -> set[str]:
    return {code for coding in CODINGS for code in inputs[f"labels.{coding}"]}


def _what_matters(inputs: Inputs, config: Config, codes: set[str]) -> Inputs:
    """Without the derived columns that feed no feature, and with only these codes of labels.

    A code that is listed nowhere is a bad row, so listing a new one changes the class of no label.
    """
    narrowed: Inputs = {
        f"labels.{coding}": sorted(codes & set(inputs[f"labels.{coding}"])) for coding in CODINGS
    }
    narrowed |= {key: _needed(inputs[key], names) for key, names in _feeding_columns(config).items()}
    if not config.graph and len(inputs["attributes"]) == len(config.attributes):
        inputs = inputs | {
            "attributes": [
                stored | {"derive": _needed(stored["derive"], table.columns)}
                for stored, table in zip(inputs["attributes"], config.attributes, strict=True)
            ]
        }
    return inputs | narrowed


def _feeding_columns(config: Config) -> dict[str, list[str]]:
    """For each `derive` but the attributes', the columns of its table that features are made from."""
    labels = config.labels
    inline = [] if labels.path else list(config.label_columns)
    feeding = {"labels.derive": list(config.label_columns)}
    if config.graph:
        return feeding | {
            "graph.nodes.derive": [*config.graph.nodes.columns, *inline],
            "graph.edges.derive": list(config.graph.edges.columns),
        }
    columns = [name for name, key in config.payments.columns.items() if key != "transactions.id"]
    eligible = _names_in(labels.eligible or "", config.payments.derive)
    return feeding | {"transactions.derive": [*columns, *inline, *eligible]}


def _needed(derive: dict[str, str], names: Iterable[str]) -> dict[str, str]:
    return trace(names, derive, lambda name: _names_in(derive[name], derive)).derived


def _names_in(sql: str, derived: Iterable[str]) -> list[str]:
    """Every word that could be a column. Scoring runs without Spark, so its parser is not at hand."""
    names: list[str] = []
    for token in SQL_TOKEN.finditer(sql):
        if token["opaque"]:
            names += derived
        elif token["quoted"]:
            names.append(token["quoted"].replace("``", "`"))
        elif token["word"] and token["call"] is None:
            names.append(token["word"])
    return names
