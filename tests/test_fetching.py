"""A fetch gives every chunk that was asked for, or an error. It never gives stale or partial data."""

import itertools

import grpc
import pyarrow as pa
import pytest
from rerun.catalog import OnDuplicateSegmentLayer

from checks import fetch, plan_everything, raises_status, speeds
from harness import Fault, Proxy, Reelhouse
from harness.raw import decode
from harness.recordings import noise, write_episode, write_noise
from harness.servers import QUICK_JVM

NOISE = "/noise:EncodedImage:blob"


def read_noise(dataset):
    rows = dataset.reader(index="frame").sort("frame").to_arrow_table()
    return [cell.values[0].values.to_numpy().tobytes() for cell in rows[NOISE]]


@pytest.mark.parametrize("change", ["overwritten", "deleted"])
@pytest.mark.parametrize("storage", ["disk", "s3"])
def test_a_changed_source_is_an_error_that_names_it(dataset, s3, name, tmp_path, storage, change):
    path, key = tmp_path / "source.rrd", f"{name}/source.rrd"
    url = write_episode(path, "a", [1, 2, 3])
    dataset.register([s3.upload(path, key) if storage == "s3" else url]).wait()
    assert speeds(dataset) == {"a": [1, 2, 3]}

    if change == "overwritten":
        write_episode(path, "a", [4, 5, 6])
        s3.upload(path, key)
    else:
        path.unlink()
        s3.client.delete_object(Bucket=s3.bucket, Key=key)

    with pytest.raises(Exception, match=r"source\.rrd") as caught:
        speeds(dataset)
    assert "changed" in str(caught.value)


def test_a_plan_outlives_the_replacement_of_its_segment(server, dataset, tmp_path):
    raw = server.raw()
    dataset.register([write_episode(tmp_path / "old.rrd", "a", [1])]).wait()
    plan = plan_everything(raw, dataset)

    new = write_episode(tmp_path / "new.rrd", "a", [2])
    dataset.register([new], on_duplicate=OnDuplicateSegmentLayer.REPLACE).wait()

    assert [decode(chunk)["Scalars:scalars"].to_pylist() for chunk in fetch(raw, plan)] == [[[1]]]
    assert speeds(dataset) == {"a": [2]}


def test_one_fetch_may_span_datasets(server, client, dataset, name, tmp_path):
    raw, other = server.raw(), client.create_dataset(f"{name}_other")
    dataset.register([write_episode(tmp_path / "a.rrd", "a", [1])]).wait()
    other.register([write_episode(tmp_path / "b.rrd", "b", [2])]).wait()

    chunks = fetch(raw, pa.concat_tables(plan_everything(raw, each) for each in (dataset, other)))

    assert sorted(chunk.store_id.recording_id for chunk in chunks) == ["a", "b"]


def test_a_garbled_key_is_refused(server, dataset, tmp_path):
    raw = server.raw()
    dataset.register([write_episode(tmp_path / "a.rrd", "a", [1])]).wait()
    plan = plan_everything(raw, dataset)
    position = plan.schema.get_field_index("chunk_key")

    with raises_status(grpc.StatusCode.INVALID_ARGUMENT):
        fetch(raw, plan.set_column(position, plan.field(position), pa.array([b"\xff\xff garbled"])))


def test_one_chunk_of_twenty_megabytes(dataset, tmp_path):
    dataset.register([write_noise(tmp_path / "big.rrd", "big", 1, 20_000_000)]).wait()
    assert read_noise(dataset) == [noise(0, 20_000_000)]


@pytest.fixture
def noise_in_s3(solo_dataset, s3, name, tmp_path):
    write_noise(tmp_path / "noise.rrd", "noise", chunks=24, chunk_bytes=500_000)
    solo_dataset.register([s3.upload(tmp_path / "noise.rrd", f"{name}/noise.rrd")]).wait()
    return [noise(frame, 500_000) for frame in range(24)]


@pytest.mark.parametrize("fault", [Fault(cut_after_bytes=100_000), Fault(status=503)], ids=["cut", "503"])
def test_a_broken_s3_read_resumes(solo_dataset, noise_in_s3, proxy, name, fault):
    reads = itertools.count()

    with proxy.faults(lambda request: fault if name in request.target and next(reads) < 2 else None):
        assert read_noise(solo_dataset) == noise_in_s3

    assert next(reads) > 2


def test_the_sdk_raises_when_s3_fails_mid_stream(solo_dataset, noise_in_s3, proxy, name):
    broken_at = 9_000_000

    def fail_past_that_byte(request):
        if name not in request.target:
            return None
        first = int(request.headers["range"].removeprefix("bytes=").split("-")[0])
        return Fault(status=500) if first >= broken_at else Fault(cut_after_bytes=broken_at - first)

    with proxy.faults(fail_past_that_byte), pytest.raises(Exception, match=r"noise\.rrd"):
        read_noise(solo_dataset)

    assert read_noise(solo_dataset) == noise_in_s3


def test_neighbouring_chunks_are_read_together(reelhouse, solo_dataset, s3, proxy, name, tmp_path):
    write_episode(tmp_path / "a.rrd", "a", range(500))
    solo_dataset.register([s3.upload(tmp_path / "a.rrd", f"{name}/a.rrd")]).wait()
    raw, before = reelhouse.raw(), len(proxy.requests_for(name))

    assert len(fetch(raw, plan_everything(raw, solo_dataset))) == 500
    assert len(proxy.requests_for(name)) - before <= 3


def test_direct_urls_are_off_by_default(reelhouse, solo_dataset, noise_in_s3):
    request = {"select_all_entity_paths": True, "generate_direct_urls": True}
    plan = reelhouse.raw().table("QueryDataset", solo_dataset.id, **request)
    assert plan["rerun_layer_direct_url"].to_pylist() == [None] * len(noise_in_s3)


def test_with_direct_urls_the_sdk_reads_the_bucket_itself(s3, name, tmp_path):
    key = f"{name}/an épisode #1.rrd"
    write_episode(tmp_path / "remote.rrd", "remote", [1, 2])
    s3.upload(tmp_path / "remote.rrd", key)
    flags = ["--direct-urls", "--allow", s3.url(name), "--allow", tmp_path]
    with (
        Proxy(s3.port) as proxy,
        Reelhouse(tmp_path / "server", *flags, env=s3.env(proxy.endpoint), java_options=QUICK_JVM) as server,
    ):
        dataset = server.client().create_dataset(name)
        dataset.register_prefix(s3.url(f"{name}/")).wait()
        dataset.register([write_episode(tmp_path / "local.rrd", "local", [3])]).wait()
        proxy.requests.clear()

        assert speeds(dataset) == {"remote": [1, 2], "local": [3]}
        assert {"X-Amz-Signature=" in request.target for request in proxy.requests_for(key)} == {True}
        assert len(list(dataset.segment_store("remote").stream())) == 2

        write_episode(tmp_path / "remote.rrd", "remote", [8, 9])
        s3.upload(tmp_path / "remote.rrd", key)
        with pytest.raises(Exception, match="changed"):
            speeds(dataset)
