import pytest

from tests.conftest import REPOSITORY
from tmjoa.errors import UserError
from tmjoa.params import Params
from tmjoa.study.generated import FILES
from tmjoa.study.recipes import FOLDER, TEMPLATE, recipe_file
from tmjoa.study.settings import load_params

BASE = """
slices: {axial: {count: 4}}
backbones: {small: {checkpoint: a/b}}
training: {epochs: 7, lr: 1e-3}
heads:
  first: {slices: axial, backbone: small}
  second: {slices: axial, backbone: small, epochs: 30}
finetunes: {}
"""
ONCE = "{f: {slices: axial, backbone: small, cross_validate: false}}"


def load(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    return load_params(tmp_path / "params.yaml")


def test_an_experiment_overrides_shared_settings_which_override_defaults(tmp_path):
    heads = load(tmp_path, BASE).heads
    assert [(h.epochs, h.lr, h.dropout) for h in heads.values()] == [
        (7, 1e-3, 0.3),
        (30, 1e-3, 0.3),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 30", "epoch: 30", "heads.second.epoch: unknown key; did you mean epochs?"),
        ("training:", "traning:", "traning: unknown key; did you mean training?"),
        ("count: 4", "plane: axial", "slices.axial.plane: unknown key; did you mean planes?"),
        ("finetunes: {}", "finetunes: {}\nphantom: {sed: 1}", "phantom.sed: unknown key; did you"),
        ("finetunes: {}", "finetunes:", "finetunes: it is empty, so write {} after its colon"),
        ("lr: 1e-3", "lr: -1", "training.lr: Input should be greater than 0, not -1"),
        ("lr: 1e-3", "lr: .nan", "training.lr: Input should be a finite number"),
        ("epochs: 7", "epochs: true", "training.epochs: Input should be a valid integer"),
        ("first:", "v1.2:", "heads.v1.2: a name starts with a letter"),
        ("first:", "a@b:", "heads.a@b: a name starts with a letter"),
        ("first:", "12:", "heads.12: a name starts with a letter"),
        ("first:", "Second:", "the name second is used twice"),
        ("first:", "second:", "duplicate key"),
        ("first:", "auto:", "the name auto is reserved"),
        ("{}", "{first: {slices: axial, backbone: small}}", "the name first is used twice"),
        ("small, epochs", "big, epochs", "heads.second.backbone: 'big' is not one of small"),
        ("{}", "{}\nensembles: {both: [first, third]}", "ensembles.both: 'third' is not one of"),
        ("{}", "{}\nresample: {spacing_mm: 0.01}", "must give 8 to 512 voxels"),
        ("{}", "{f: {slices: axial, backbone: small, start_from: first, hidden: 8}}", "f.hidden"),
        ("finetunes:", "split: {test_from: 2022-01-01}\nfinetunes:", "put the date in quotes"),
        ("finetunes:", "split: {test_from: 2022-13-01}\nfinetunes:", "month must be"),
        ("first: {", "first: {pool: max, ", "heads.first.pool: 'max' is not one of attention"),
        ("{}", "{f: {slices: axial, backbone: small, pool: logistic}}", "needs a frozen backbone"),
        ("{}", "{}\ncohort: {modality: mri}", "cohort.modality: 'mri' is not one of bone-scan"),
        ("{}", f"{ONCE}\nauto: [first, f]", "auto: to use f here, remove its `cross_validate"),
        ("{}", f"{ONCE}\nensembles: {{both: [first, f]}}", "ensembles.both: to use f here"),
        ("{}", f"{ONCE}\nevaluate: {{primary: f}}", "evaluate.primary: to use f here"),
        (BASE[BASE.index("heads") :], f"heads: {{}}\nfinetunes: {ONCE}", "set split.val instead"),
        ("first: {", "first: {<<: {lr: 1}, ", "merge key"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError) as error:
        load(tmp_path, BASE.replace(old, new))
    assert message in str(error.value)


@pytest.mark.parametrize("recipe", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_is_valid(recipe):
    assert load_params(recipe).experiments


def test_the_cbct_papers_recipe_has_its_14_experiments():
    params = load_params(recipe_file("cbct-paper"))
    assert (len(params.heads), len(params.finetunes)) == (6, 8)
    assert len({experiment.model_dump_json() for experiment in params.experiments.values()}) == 14
    assert {
        (f.blocks, f.lr, f.backbone_lr, f.augmentation, f.precision)
        for f in params.finetunes.values()
    } == {(2, 5e-4, 5e-5, "fresh", "float32")}


def test_the_repository_is_the_demo_study():
    sources = {
        name: TEMPLATE / file.template for name, file in FILES.items() if name != ".gitignore"
    }
    for name, source in (sources | {"params.yaml": recipe_file("demo")}).items():
        assert (REPOSITORY / name).read_bytes() == source.read_bytes(), name


def test_the_manual_lists_every_setting():
    manual = (REPOSITORY / "docs" / "settings.md").read_text(encoding="utf-8")
    schema = Params.model_json_schema()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section["properties"]}
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_with_a_single_validation_part_no_experiment_sits_out(tmp_path):
    text = BASE.replace("finetunes: {}", f"finetunes: {ONCE}\nauto: true")
    assert load(tmp_path, text).auto_candidates == ["first", "second"]
    assert load(tmp_path, f"{text}split: {{val: 0.2}}").auto_candidates == ["first", "second", "f"]


def test_with_folds_the_image_model_of_combined_is_not_chosen_across_them(tmp_path):
    text = f"{BASE}cohort: {{clinical: [pain]}}\nsplit: {{protocol: kfold}}\n"
    with pytest.raises(UserError, match="each fold must choose its own image model"):
        load(tmp_path, text)
    assert load(tmp_path, f"{text}auto: [second]").auto_candidates == ["second"]
