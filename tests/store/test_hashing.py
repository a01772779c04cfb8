import grimp
import pytest

from tmjoa.store.hashing import PACKAGE, code_files

INERT = {"tmjoa.params", "tmjoa.errors", "tmjoa.progress", "tmjoa.parallel", "tmjoa.registry"}
STAGES = "split resample contact slice embed train finetune evaluate report".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("tmjoa", cache_dir=None)


def modules(stage):
    files = [path for path in code_files(f"tmjoa.stages.{stage}") if path.suffix == ".py"]
    return {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in files}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_fingerprint_covers_all_that_it_imports(graph, stage):
    module = f"tmjoa.stages.{stage}"
    assert modules(stage) == (graph.find_upstream_modules(module) | {module}) - INERT - {"tmjoa"}


def test_every_data_file_is_in_the_fingerprint_of_some_stage():
    data = {
        path
        for path in PACKAGE.rglob("*")
        if path.is_file() and path.suffix not in (".py", ".pyc", ".typed")
        if "recipes" not in path.parts
    }
    assert data
    assert data <= set(code_files("tmjoa.imaging.modalities.cbct", "tmjoa.stages.report"))


def test_images_and_networks_do_not_depend_on_each_others_code():
    assert not any(
        name.startswith(("tmjoa.nets", "tmjoa.training")) for name in modules("resample")
    )
    assert not any(name.startswith(("tmjoa.report", "tmjoa.cohort")) for name in modules("embed"))
