"""What a dataset holds beside registered recordings: uploads, blueprints, assets and mutable properties."""

import grpc
import pyarrow as pa
import pytest
import rerun as rr
from rerun.catalog import OnDuplicateSegmentLayer

from checks import errors, raises_status, segment_column, speeds
from harness import FIXTURES
from harness.raw import decode, encode
from harness.recordings import recording, write_episode, write_noise

BLUEPRINT = FIXTURES / "blueprint.rbl"


def write_asset(path, segment_id):
    with recording(path, segment_id) as stream:
        stream.log("/robot/mesh", rr.Points3D([[1, 2, 3]]), static=True)
    return path.as_uri()


def test_a_staged_file_registers_and_its_key_cannot_be_reused(client, dataset, name, tmp_path):
    write_episode(tmp_path / "a.rrd", "a")
    write_episode(tmp_path / "b.rrd", "a", [9])

    url, location = client.stage(tmp_path / "a.rrd", key=f"{name}/episode.rrd")
    dataset.register([url], storage_location=location).wait()
    with pytest.raises(Exception, match=r"(?i)exists|412|409"):
        client.stage(tmp_path / "b.rrd", key=f"{name}/episode.rrd")

    assert speeds(dataset) == {"a": [1, 2, 3]}


@pytest.mark.parametrize("key", ["../escape.rrd", "a/../../escape.rrd", ""])
def test_a_staging_key_stays_inside_the_storage(server, key):
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT):
        server.raw().call("GetWriteAccessGrant", key=key, size_bytes=1)


def test_write_segments_and_layers(dataset, tmp_path):
    write_episode(tmp_path / "a.rrd", "a")
    write_episode(tmp_path / "labels.rrd", "a", [7], "/label")

    assert dataset.write_segments(tmp_path / "a.rrd").wait().segment_ids == ["a"]
    dataset.segment("a").write_layer("labels", tmp_path / "labels.rrd").wait()
    for path in tmp_path.glob("*.rrd"):
        path.unlink()

    assert dataset.segment("a").layers() == {"base", "labels"}
    assert dataset.layer("labels").schema().entity_paths() == ["/label"]
    assert (speeds(dataset), speeds(dataset, "/label")) == ({"a": [1, 2, 3]}, {"a": [7]})


def test_a_large_upload(dataset, tmp_path):
    write_noise(tmp_path / "large.rrd", "large", chunks=40, chunk_bytes=1 << 20)
    dataset.write_segments(tmp_path / "large.rrd", optimize=False).wait()
    assert dataset.reader(index="frame").count() == 40


def test_a_recording_registers_under_another_segment_id(dataset, tmp_path):
    url = write_episode(tmp_path / "a.rrd", "a")
    dataset.register([url], segment_id=["renamed"]).wait()

    assert speeds(dataset) == {"renamed": [1, 2, 3]}
    assert len(list(dataset.segment_store("renamed").stream())) == 3


def test_dataset_blueprints(client, dataset, name):
    blueprint = dataset.register_blueprint(BLUEPRINT.as_uri(), "overview")

    found = client.get_dataset(name)
    assert found.default_blueprint() == found.get_blueprint_by_name("overview") == blueprint
    assert found.blueprint_dataset().segment_ids() == [blueprint.id]
    assert found.segment_ids() == []

    blueprint.rename("closeup")
    found.set_default_blueprint(None)
    assert [each.name for each in client.get_dataset(name).blueprints()] == ["closeup"]
    assert client.get_dataset(name).default_blueprint() is None


def test_an_uploaded_blueprint(dataset):
    dataset.write_blueprint(BLUEPRINT, name="uploaded", set_default=True).wait()
    assert dataset.default_blueprint().name == "uploaded"


def test_assets_apply_to_the_segments_that_they_name(dataset, tmp_path):
    dataset.register([write_episode(tmp_path / f"{id}.rrd", id) for id in "ab"]).wait()

    dataset.register_asset(write_asset(tmp_path / "room.rrd", "room"))
    dataset.register_asset(write_asset(tmp_path / "tool.rrd", "tool"), mode="opt_in", segments=["b"])

    assert sorted(dataset.assets()) == ["room", "tool"]
    assert [sorted(dataset.assets_for_segment(id)) for id in "ab"] == [["room"], ["room", "tool"]]
    assert "/robot/mesh" in {chunk.entity_path for chunk in dataset.segment_store("a").stream()}

    dataset.remove_segments_from_asset("room", ["b"])
    assert dataset.assets_for_segment("b") == ["tool"]
    dataset.unregister_asset("tool")
    assert dataset.assets() == ["room"]


def test_an_asset_with_a_timeline_is_refused(dataset, tmp_path):
    moving = write_episode(tmp_path / "moving.rrd", "moving")
    [error] = errors(dataset.asset_dataset().register([moving])).values()
    assert "static" in error
    assert dataset.assets() == []


def test_mutable_properties_follow_their_revision(server, dataset, tmp_path):
    raw, segment = server.raw(), {"id": "a"}
    dataset.register([write_episode(tmp_path / "a.rrd", "a")]).wait()

    def write(grade, **condition):
        properties = encode(pa.table({"property:review:grade": [[grade]]}))
        return raw.call(
            "SetSegmentProperties", dataset.id, segment_id=segment, properties=properties, **condition
        )

    def read():
        replies = raw.call("GetSegmentProperties", dataset.id, segment_ids=[segment, {"id": "absent"}])
        found = [each for reply in replies for each in reply.segments]
        return [
            (each.revision, decode(each.properties)["property:review:grade"].to_pylist()) for each in found
        ]

    first = write("raw", expected_revision=0).revision
    second = write("good", expected_revision=first).revision
    for stale in (0, first):
        with raises_status(grpc.StatusCode.FAILED_PRECONDITION):
            write("lost", expected_revision=stale)
    assert read() == [(second, [["good"]])]

    dataset.unregister(segments_to_drop="a", layers_to_drop=[]).wait()
    assert read() == [(second, [["good"]])]
    dataset.delete_segment_properties("a")
    assert read() == []


def test_the_last_registered_layer_sets_a_property(dataset, tmp_path):
    labels = write_episode(tmp_path / "labels.rrd", "a", [], verdict="reviewed")
    base = write_episode(tmp_path / "base.rrd", "a", verdict="raw")

    dataset.register([base]).wait()
    dataset.register([labels], layer_name="labels").wait()
    assert segment_column(dataset, "property:run:verdict") == {"a": ["reviewed"]}

    again = write_episode(tmp_path / "again.rrd", "a", verdict="raw")
    dataset.register([again], on_duplicate=OnDuplicateSegmentLayer.REPLACE).wait()
    assert segment_column(dataset, "property:run:verdict") == {"a": ["raw"]}
