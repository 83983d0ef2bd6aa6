import sys

import numba
import pytest

from clusterflow.clustering.jit import kernel_cache
from clusterflow.clustering.jit.compiler import kernel


def doubled(x):
    return 2 * x


def test_a_damaged_kernel_is_compiled_again_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def is_loaded():
        compiled = kernel(doubled)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    assert [is_loaded(), is_loaded()] == [False, True]
    [file] = tmp_path.rglob("*.nbc")
    content = file.read_bytes()
    file.write_bytes(content[:300] + bytes(512) + content[812:])
    assert [is_loaded(), is_loaded()] == [False, True]


@pytest.mark.parametrize("cause", ["newer", "rearranged"])
def test_an_unknown_numba_keeps_kernels_in_its_own_cache(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    if cause == "newer":
        monkeypatch.setattr(numba, "__version__", "1.0.0rc1")
    else:
        monkeypatch.setitem(sys.modules, kernel_cache.__name__, None)
    first, second = kernel(doubled), kernel(doubled)
    assert first(21) == second(21) == 42
    assert second.stats.cache_hits
    assert list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize(
    "statement",
    [
        "from .family.steps import step",
        "from .family import (\n    other,\n    steps,\n)",
        "from .family import other, \\\n    steps",
        "from .exporting import step",
        "try:\n    pass\nexcept ImportError:\n    from .family.steps import step",
        "from clusterflow.family.steps import step",
        "import numpy, clusterflow.family.steps as steps",
    ],
)
def test_an_edit_to_an_imported_module_changes_a_kernels_name(tmp_path, monkeypatch, statement):
    def digest(root, step):
        files = {
            "caller.py": statement,
            "family/steps.py": f"step = {step}",
            "family/other.py": "",
            "exporting/__init__.py": "from ..family.steps import step",
        }
        for name, source in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(source)
        monkeypatch.setattr(kernel_cache, "_PACKAGE_FOLDER", root)
        return kernel_cache._source_digest(root / "caller.py")

    assert digest(tmp_path / "a", 1) == digest(tmp_path / "b", 1) != digest(tmp_path / "c", 2)
