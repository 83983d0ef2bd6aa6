import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clusterflow.data.location import Location
from clusterflow.errors import InputError


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def lake(tmp_path):
    root = tmp_path / "it's [a] lake*"
    for x, name in enumerate(["a.parquet", "b[1].parquet", "sub/c.parquet", "sub/deep/d.parquet"]):
        write(root / name, x=[x])
    for name in ["_SUCCESS", ".a.parquet", "README.txt", "_temporary/e.parquet"]:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("not data")
    return root


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("", [0, 1, 2, 3]),
        ("b[1].parquet", [1]),
        ("*.parquet", [0, 1]),
        ("**/*.parquet", [0, 1, 2, 3]),
        ("**/*", [0, 1, 2, 3]),
        ("*/*.parquet", [2]),
        ("s?b", [2, 3]),
        ("**/deep/*.parquet", [3]),
    ],
)
def test_folders_and_globs_find_the_visible_data_files(load, lake, pattern, found):
    assert load(lake / pattern).values == {"x": found}


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.parqet", 'Did you mean "a.parquet"'), ("sbu/*.parquet", 'Did you mean "sub"'), ("*.csv", "no data files")],
)
def test_a_wrong_path_suggests_the_nearest(load, lake, name, message):
    with pytest.raises(InputError, match=message):
        load(lake / name)


def test_mixed_formats_are_refused(load, lake):
    (lake / "z.csv").write_text("x\n1\n")
    with pytest.raises(InputError, match=r"a\.parquet and z\.csv"):
        load(lake)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.arrow", "t.duckdb", "t.jsonl", "t.csv.gz", "t.sav"])
def test_a_file_that_is_not_what_it_says_gets_one_message(load_text, name):
    with pytest.raises(InputError, match=name):
        load_text("this is not a table", name)


def test_options_of_another_format_are_refused(load):
    with pytest.raises(InputError, match=r"--sheet does not apply to usarrests\.csv"):
        load("sample:usarrests", sheet="a")


def test_the_bundled_sample_and_an_address_in_the_environment(load, lake, monkeypatch):
    monkeypatch.setenv("LAKE", str(lake))
    assert load("env:LAKE").rows.num_rows == 4
    assert load("sample:usarrests").rows.shape == (50, 5)
    with pytest.raises(InputError, match='Did you mean "sample:usarrests"'):
        load("sample:arrests")


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_files_and_streams(load, tmp_path, new):
    rows = pa.table({"a": pa.array([1, 2], pa.uint8()), "b": ["x", "y"], "c": [[1.5], None]})
    with new(tmp_path / "t.arrow", rows.schema) as writer:
        writer.write_table(rows)
    assert load(tmp_path / "t.arrow", columns=["c", "a"]).rows == rows.select(["c", "a"])


def test_a_delta_table_is_its_current_version(load, tmp_path):
    path = tmp_path / "my table"
    deltalake.write_deltalake(path, pa.table({"Id": [1, 2, 3], "g": ["a", "b", "a"], "z": [0] * 3}), partition_by="g")
    deltalake.DeltaTable(path).delete('"Id" = 1')
    assert load(path, columns=["g", "Id"]).rows.sort_by("Id").to_pydict() == {"g": ["b", "a"], "Id": [2, 3]}


def test_s3_urls(load, s3_bucket):
    root = Location.parse(f"s3://{s3_bucket}")
    for day in (1, 2):
        with (root / f"lake/day={day}/part.parquet").create() as file:
            pq.write_table(pa.table({"x": [day / 2]}), file)
    (root / "t.csv").write_bytes(b"x\n1\n")
    deltalake.write_deltalake(f"{root}/delta", pa.table({"x": [2]}), storage_options={"aws_allow_http": "true"})
    assert load(f"{root}/lake/").values == load(f"{root}/lake/*/*.parquet").values == {"x": [0.5, 1], "day": [1, 2]}
    assert load(f"{root}/t.csv").values == {"x": [1]}
    assert load(f"{root}/delta").values == {"x": [2]}
    with pytest.raises(InputError, match='Did you mean "lake"'):
        load(f"{root}/lakes")


@pytest.mark.parametrize("out", ["out", "."])
def test_output_inside_a_source_is_read_only_when_named(load, tmp_path, out):
    write(tmp_path / "a.parquet", x=[0])
    write(tmp_path / out / "runs/1/labels/b.parquet", x=[1])
    (tmp_path / out / ".clusterflow").mkdir()
    (tmp_path / out / "latest").symlink_to("runs/1")
    for source in ("", "**/*.parquet"):
        assert load(tmp_path / source).values == {"x": [0]}
    for source in (f"{out}/latest/labels", f"{out}/runs/*/labels", "**/latest/labels/*"):
        assert load(tmp_path / source).values == {"x": [1]}


@pytest.mark.parametrize("source", ["t/g=a", "t/*/*.parquet", "t/**/*.parquet", "", "*/g=a"])
def test_the_files_of_a_delta_table_are_not_read_around_its_log(load, tmp_path, source):
    for _ in range(2):
        deltalake.write_deltalake(tmp_path / "t", pa.table({"x": [1], "g": ["a"]}), partition_by="g", mode="overwrite")
    with pytest.raises(InputError, match="/t is a table in the Delta format"):
        load(tmp_path / source)


@pytest.mark.parametrize("source", ["", "data"])
@pytest.mark.parametrize(("log", "format_"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")])
def test_other_table_formats_are_refused(load, tmp_path, source, log, format_):
    write(tmp_path / "data/a.parquet", x=[1])
    (tmp_path / log).parent.mkdir()
    assert format_ == "Hudi" or load(tmp_path / source).values == {"x": [1]}
    (tmp_path / log).write_text("{}")
    with pytest.raises(InputError, match=format_):
        load(tmp_path / source)


def test_parquet_files_count_whatever_their_names_but_backups_do_not(load, tmp_path):
    for x, name in enumerate(["a.parquet", "b.parquet.gzip", "c", "d.parquet.snappy", "e.gz", "f.parquet.bak"]):
        write(tmp_path / name, x=[x])
    opened = load(tmp_path)
    assert opened.values == {"x": [0, 1, 2, 3, 4]}
    assert "Passed over f.parquet.bak" in opened.notes
