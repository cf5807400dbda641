"""What is remembered of the times in each file follows the files."""

from datetime import UTC, datetime

import pytest
import yaml

import ringwatch
from projects import TIDY
from ringwatch import source
from ringwatch.errors import InputError


@pytest.fixture
def config(spark, tmp_path):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(TIDY))
    (tmp_path / "data" / "payments").mkdir(parents=True)
    return ringwatch.load_config(tmp_path / "a.yaml")


def deliver(config, name, time):
    (file := config.payments.path / name).write_text(f"tx_id,created_at\n1,{time}\n")
    return file


def test_a_file_is_scanned_again_when_the_file_that_settled_its_dates_is_replaced(config):
    open_file = deliver(config, "a.csv", "02/03/2026")
    for settling, month, day in [("13/03/2026", 3, 2), ("2/13/2026", 2, 3)]:
        deliver(config, "b.csv", settling)
        expected = datetime(2026, month, day, tzinfo=UTC).timestamp() * 1e6
        assert source.file_times(config)[open_file].first == expected


def test_a_file_with_one_day_number_of_a_spreadsheet_is_not_passed_over(config):
    deliver(config, "a.csv", "2026-03-01")
    deliver(config, "b.csv", "46083")
    with pytest.raises(InputError, match=r"b\.csv reads as 1970"):
        source.span_of(config, source.file_times(config))
