"""Read a configuration file strictly, and say what is wrong with it."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ringwatch.errors import InputError
from ringwatch_jobs.ingest.files import nearest

LARGEST_FILE, MOST_VALUES, MOST_PROBLEMS = 1 << 18, 50_000, 5


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise InputError(
                f"{path} is larger than {LARGEST_FILE >> 10} KiB, the limit for a configuration."
            )
        loader = yaml.SafeLoader(text)
        tree = loader.get_single_node()
        _check_tree(tree, path)
        return tree and loader.construct_document(tree)
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def _check_tree(tree: yaml.Node | None, path: Path) -> None:
    """YAML would keep the last of two equal keys without a word, and lets aliases multiply without end."""
    nodes = [tree]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if twice := [key for key, count in keys.items() if count > 1]:
                raise InputError(
                    f"{path} sets {twice[0]} twice, from line {node.start_mark.line + 1} on; keep one."
                )
            nodes += [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > MOST_VALUES:
            raise InputError(f"{path} has more than {MOST_VALUES:,} values, the limit for a configuration.")


def explain_problems(error: ValidationError, root: type[BaseModel]) -> str:
    # A mistyped key is also a missing one, and the more useful to hear of.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    return "; ".join(_explain(problem, root) for problem in problems[:MOST_PROBLEMS])


def _explain(problem: Any, root: type[BaseModel]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{key} is required"
    if problem["type"] == "extra_forbidden":
        meant = nearest(str(problem["loc"][-1]), _section(root, problem["loc"][:-1]).model_fields)
        return f"{key} is not a key, but {meant} is" if meant else f"{key} is not a key; correct or remove it"
    reason = "expected keys and values" if problem["type"] == "model_type" else problem["msg"]
    return f"{key}: " * bool(key) + reason.removeprefix("Value error, ")


def _section(model: type[BaseModel], keys: tuple[str | int, ...]) -> type[BaseModel]:
    for key in (key for key in keys if isinstance(key, str)):
        kind: Any = model.model_fields[key].annotation
        model = (*get_args(kind), kind)[0]
    return model
