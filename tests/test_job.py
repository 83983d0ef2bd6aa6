import pytest

from clusterflow import InputError, Job


def test_a_job_file_has_paths_relative_to_itself_and_yields_to_overrides(tmp_path):
    (tmp_path / "job.toml").write_text('source = "in/*.csv"\nout = "o"\nk = 3\nkey = "id"\nweight = { x = 2 }')
    job = Job.from_file(tmp_path / "job.toml", k="5")
    assert (job.source, job.out) == (str(tmp_path / "in/*.csv"), str(tmp_path / "o"))
    assert (job.k, job.key, job.weight) == (5, ("id",), {"x": 2})


def test_an_override_displaces_what_it_makes_moot(tmp_path):
    (tmp_path / "job.toml").write_text('table = "t"\nk = 3')
    job = Job.from_file(tmp_path / "job.toml", query="SELECT 1", algorithm="dbscan")
    assert (job.table, job.k) == (None, None)


def test_options_give_the_same_job_back():
    job = Job(source="a.csv", json=True, memory_limit="2GB", pca="0.9", init="[[1, 2], [3, 4]]", weight=["a=b=2"])
    assert Job(**job.options()) == job
    assert (job.memory_limit, job.pca, job.weight) == (2e9, 0.9, {"a=b": 2})


def test_cosine_and_precomputed_default_to_no_scaling():
    assert Job().scaling == Job(algorithm="dbscan", eps="auto").scaling == "auto"
    assert Job(algorithm="dbscan", eps=0.5).scaling == "zscore"
    assert Job(metric="cosine").scaling == Job(metric="precomputed", algorithm="dbscan").scaling == "none"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"featurs": "x"}, 'Did you mean "features"'),
        ({"eps": 0.5}, "--eps is not a parameter of kmeans"),
        ({"algorithm": "dbscan", "k": 3}, "--k is not a parameter of dbscan"),
        ({"algorithm": "gmm", "metric": "manhattan"}, "cannot honour"),
        ({"k": 0}, "--k cannot be 0"),
        ({"k_min": 5, "k_max": 3}, "--k-min is above"),
        ({"folds": 1}, "One fold"),
        ({"write_to": "w.duckdb", "out": "o"}, "Add --key"),
        ({"weight": ["income"]}, "COL=W"),
        ({"k": 3, "init": [[0], [1]]}, "gives 2 centres"),
    ],
)
def test_a_wrong_job_names_its_fault(options, words):
    with pytest.raises(InputError, match=words):
        Job(**options)


def test_a_job_never_holds_a_password():
    job = Job(source="postgresql://ann:hunter2@127.0.0.1/shop", table="t")
    assert "hunter2" not in repr(job) + job.model_dump_json()
