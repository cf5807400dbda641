import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from ringwatch.demo import write_demo
from ringwatch.errors import InputError
from ringwatch.simulator import Simulation, simulate


def simulated(folder, simulation):
    simulate(folder, simulation)
    return [pd.read_parquet(folder / name) for name in ("payments", "chargebacks", "truth")]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("simulation"), Simulation())


def test_the_seed_fixes_the_data(tmp_path):
    first, again, other = (
        simulated(tmp_path / str(at), Simulation(3, 100, seed))[0] for at, seed in enumerate((1, 1, 2))
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_degrees_are_heavy_tailed(tables):
    for column in ("account", "counterparty", "device"):
        degrees = tables[0][column].value_counts()
        assert degrees.max() > 10 * degrees.median()


def test_fraud_is_rare_of_three_kinds_and_reported_late(tables):
    payments, chargebacks, truth = tables
    assert 0.005 < len(truth) / len(payments) < 0.03
    assert truth.kind.value_counts(normalize=True).between(0.15, 0.6).tolist() == [True] * 3
    waits = chargebacks.reported_at - payments.set_index("tx_id").created_at[chargebacks.tx_id].array
    assert waits.min() > pd.Timedelta(0)
    assert waits.max() > pd.Timedelta(days=20)


def test_mules_hide_among_their_own_ordinary_payments(tables):
    payments, _, truth = tables
    mules = payments.counterparty[payments.tx_id.isin(truth.tx_id[truth.kind == "mule ring"])]
    assert payments.tx_id[payments.account.isin(mules)].isin(truth.tx_id).mean() < 0.3


def test_no_one_column_separates_fraud(tables):
    payments, _, truth = tables
    fraud, early = payments.tx_id.isin(truth.tx_id), payments.index < len(payments) // 2
    columns = payments.assign(
        amount=pd.qcut(payments.amount, 200, labels=False), created_at=payments.created_at.dt.hour
    )
    for name, column in columns.astype(str).items():
        guess = column[~early].map(fraud[early].groupby(column[early]).mean())
        assert average_precision_score(fraud[~early], np.nan_to_num(guess)) < 0.15, name


def test_the_demo_does_not_write_over_other_data(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="--dir"):
        write_demo(tmp_path)
