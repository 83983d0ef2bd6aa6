import inspect
import runpy

import pytest
from reference import ROOT

import clusterflow
import clusterflow.clustering

PUBLIC = [(package, name) for package in (clusterflow, clusterflow.clustering) for name in dir(package)]


def test_dir_lists_the_public_names():
    assert {"run", "Job", "Result", "InputError"} <= set(dir(clusterflow)) == set(clusterflow.__all__)
    assert "KMeans" in dir(clusterflow.clustering)


@pytest.mark.parametrize(("package", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_a_public_name_documents_its_parameters(package, name):
    public = getattr(package, name)
    text = inspect.getdoc(public)
    assert text
    if public not in (clusterflow.Job, clusterflow.Result, clusterflow.Model) and not name.endswith("Error"):
        assert not [each for each in inspect.signature(public).parameters if each not in text]


def test_the_page_of_options_is_what_job_says():
    assert runpy.run_path(ROOT / "docs/options.py")["page"]() == (ROOT / "docs/options.md").read_text("utf-8")
