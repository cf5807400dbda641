"""The keys that give a model's inputs their meaning. A model scores only under the same values."""

from typing import Any

from ringwatch.config import Config
from ringwatch_jobs.durations import format_duration


def model_inputs(config: Config) -> dict[str, Any]:
    inputs: dict[str, Any] = {"task": config.kind, "neighbours": config.most_neighbours}
    if config.kind != "transaction":
        inputs["labels.known_at"] = config.labels.known_at
    if not config.dated:
        inputs["split"] = node_split(config)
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


def node_split(config: Config) -> str | dict[str, Any] | None:
    """What decides whose undated labels are inputs."""
    if config.dated:
        return None
    return config.split.column or {"seed": config.seed, "test": config.split.test > 0}


def changed_inputs(card: dict[str, Any], config: Config) -> list[str]:
    return [
        f"{key} was {card['inputs'].get(key)!r} and is now {value!r}"
        for key, value in model_inputs(config).items()
        if card["inputs"].get(key) != value
    ]
