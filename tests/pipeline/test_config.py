import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from projects import TIDY
from ringwatch import Config, InputError, load_config

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)
DEFAULTS = Config.model_validate(TIDY).model_dump(mode="json")
KEYS = [
    (key, inner)
    for key, value in DEFAULTS.items()
    for inner in [None, *(value if isinstance(value, dict) else ())]
]


@given(st.sampled_from(KEYS), VALUES)
def test_any_value_of_any_key_is_taken_or_refused_by_name(tmp_path, keys, value):
    key, inner = keys
    changed = TIDY | {key: TIDY.get(key, {}) | {inner: value} if inner else value}
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(changed))
    try:
        config = load_config(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert (
            Config.model_validate(config.model_dump(mode="json")).model_dump_json()
            == config.model_dump_json()
        )


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("seed: 1\nseed: 2", "sets seed twice"),
        ("alerts: {budjet: 5}", "alerts.budjet is not a key, but budget is"),
        ("attributes: [{path: a, key: account, statik: true, features: [b]}]", "but static is"),
        ("nightly: {marker: done}", "must hold {day}"),
        ("#" * 300_000, "larger than 256 KiB"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "50,000 values",
        ),
        ("a: " + "[" * 5000, "not valid YAML"),
    ],
    ids=range(7),
)
def test_faults(tmp_path, extra, words):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(TIDY) + extra)
    with pytest.raises(InputError) as error:
        load_config(path)
    assert words in str(error.value)


def test_too_many_links_are_refused():
    with pytest.raises(ValueError, match="at most 32"):
        Config.model_validate(
            TIDY | {"transactions": TIDY["transactions"] | {"links": list(map(str, range(33)))}}
        )
