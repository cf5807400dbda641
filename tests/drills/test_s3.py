"""Input and workspace on SeaweedFS, a real S3-compatible server."""

import os
import shutil

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import fs

from projects import DAY
from ringwatch.workspace import Workspace
from ringwatch_jobs import storage
from ringwatch_jobs.storage import S3Path, open_batches, write_batches
from servers import finishes, free_port, is_listening, serving, wait_for

pytestmark = [pytest.mark.drill, pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")]
KEY, SECRET = "drill-key-7f3a", "drill-secret-91bc"


@pytest.fixture
def s3(tmp_path):
    ports = {
        f"-{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    environment = os.environ | {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
    }
    environment |= {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
    (tmp_path / "weed").mkdir()
    options = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3",
        "-s3.port.iceberg=0",
        "-volume.max=20",
    ]
    command = [
        "weed",
        "server",
        f"-dir={tmp_path / 'weed'}",
        *options,
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    with serving(command, tmp_path / "weed.log", env=environment, cwd=tmp_path):
        wait_for(lambda: is_listening(ports["-s3.port"]))
        system = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        system.create_dir("bank")
        yield system, environment


def test_it_gives_what_a_local_disk_gives_and_stores_no_credential(trained, s3, tmp_path):
    (system, environment), project = s3, trained.copy(tmp_path / "project", with_models=False)
    fs.copy_files(str(project.folder / "data"), "bank/data", destination_filesystem=system)
    project.configure(
        workspace="s3://bank/my work",
        transactions={"path": "s3://bank/data/payments"},
        labels={"path": "s3a://bank/data/chargebacks"},
    )
    output = finishes(project.start("train", "--as-of", DAY, env=environment))
    twins = [
        finishes(process)
        for process in [project.start("score", "--date", DAY, env=environment) for _ in range(2)]
    ]
    assert sorted(twin.count("up to date") for twin in twins) == [0, 5]
    output += finishes(project.start("monitor", env=environment))

    project.work.mkdir()
    fs.copy_files("bank/my work", str(project.work), source_filesystem=system)
    assert project.models()[0].name == trained.models()[0].name
    pd.testing.assert_frame_equal(project.scores(), trained.scores())
    pd.testing.assert_frame_equal(project.rings(), trained.rings())

    refused = project.start(
        "score", "--date", DAY, env=environment | {"AWS_SECRET_ACCESS_KEY": f"not-{SECRET}"}
    )
    output += refused.communicate()[0]
    assert refused.returncode == 2
    files = [*project.work.rglob("*"), *Workspace(S3Path("bank")).logs.glob("*")]
    for content in [
        output.encode(),
        *map(str.encode, twins),
        *(file.read_bytes() for file in files if file.is_file()),
    ]:
        assert KEY.encode() not in content
        assert SECRET.encode() not in content


def test_a_write_that_fails_leaves_the_object_as_it_was(s3, monkeypatch):
    monkeypatch.setattr(storage, "_s3", lambda: s3[0])
    place, batch = S3Path("bank/block.arrow"), pa.record_batch({"row": [1, 2]})

    def failing():
        yield batch
        raise MemoryError

    write_batches(place, batch.schema, [batch] * 3)
    with pytest.raises(MemoryError):
        write_batches(place, batch.schema, failing())
    assert open_batches(place).num_record_batches == 3
