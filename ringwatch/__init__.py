"""Graph fraud detection as a nightly batch pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ringwatch.api import Trained, score, train
    from ringwatch.config import Config, load_config
    from ringwatch.errors import DataError, InputAlarm, InputError

__all__ = ["Config", "DataError", "InputAlarm", "InputError", "Trained", "load_config", "score", "train"]
_MODULES = dict.fromkeys(("Config", "load_config"), "config")
_MODULES |= dict.fromkeys(("DataError", "InputAlarm", "InputError"), "errors")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `ringwatch --help` stays quick."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"ringwatch.{_MODULES.get(name, 'api')}"), name)
