"""predict and predict-proba, against the libraries whose models were converted."""

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime.datasets
import pandas as pd
import pytest
import skl2onnx
import xgboost
from harness import F32, I64, ask, make_model, node, save
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import compose, datasets, ensemble, impute, linear_model, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

IRIS = datasets.load_iris()
# The noise keeps features off the thresholds, which converters round to float32.
X = (IRIS.data + np.random.default_rng(0).normal(0, 0.2, IRIS.data.shape)).astype(np.float32)
SPECIES = IRIS.target_names[IRIS.target]
BINARY = np.where(IRIS.target == 1, 5, 2)
AMOUNT = X[:, 0] * X[:, 2]


def write_rows(folder, rows=X):
    pd.DataFrame(rows).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def check_classifier(path, file, estimator, rows=X):
    labels, probabilities = ask(path, f"predict {file}", f"predict-proba {file}")
    assert labels["values"] == estimator.predict(rows).tolist()
    np.testing.assert_allclose(probabilities["values"], estimator.predict_proba(rows), atol=1e-5)
    return probabilities


def check_regressor(path, file, estimator, rows=X):
    values, refusal = ask(path, f"predict {file}", "predict-proba", code=2)
    expected = estimator.predict(rows)
    assert np.shape(values["values"]) == expected.shape
    np.testing.assert_allclose(values["values"], expected, rtol=1e-4, atol=1e-4)
    assert "not a classifier" in refusal["error"]


CLASSIFIERS = {
    "logistic": lambda: linear_model.LogisticRegression(),
    "forest": lambda: ensemble.RandomForestClassifier(10, max_depth=4, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "svc": lambda: svm.SVC(probability=True, random_state=0),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(("y", "zipped"), [(SPECIES, True), (BINARY, False)], ids=["3", "2"])
def test_sklearn_classifier(tmp_path, name, y, zipped):
    pipeline = make_pipeline(preprocessing.StandardScaler(), CLASSIFIERS[name]()).fit(X, y)
    path = save(tmp_path, skl2onnx.to_onnx(pipeline, X, options={"zipmap": zipped}))
    reply = check_classifier(path, write_rows(tmp_path), pipeline)
    assert reply.get("classes") == (pipeline.classes_.tolist() if zipped else None)
    assert "notes" not in reply


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (linear_model.Ridge(), AMOUNT),
        (linear_model.Ridge(), X[:, :2] ** 2),
        (ensemble.ExtraTreesRegressor(5, random_state=0), AMOUNT),
        (svm.SVR(), AMOUNT),
    ],
)
def test_sklearn_regressor(tmp_path, estimator, y):
    path = save(tmp_path, skl2onnx.to_onnx(estimator.fit(X, y), X))
    np.save(tmp_path / "rows.npy", X.astype(np.float64))
    check_regressor(path, tmp_path / "rows.npy", estimator)


def test_scores_are_not_passed_off_as_probabilities(tmp_path):
    path = save(tmp_path, skl2onnx.to_onnx(svm.LinearSVC().fit(X, SPECIES), X))
    assert "scores" in ask(path, f"predict-proba {write_rows(tmp_path)}")[0]["notes"][0]


def test_an_input_per_column(tmp_path):
    frame = pd.DataFrame({"petal length (cm)": X[:, 2], "count": np.arange(150) % 4})
    frame["site"] = np.array(["north, upper", "007", 'the "dry" one'], object)[np.arange(150) % 3]
    frame.loc[::7, "petal length (cm)"] = np.nan
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(), ["petal length (cm)"]),
        (preprocessing.OneHotEncoder(), ["site"]),
        (preprocessing.OneHotEncoder(), ["count"]),
    )
    pipeline = make_pipeline(columns, linear_model.LogisticRegression()).fit(frame, SPECIES)
    types = skl2onnx.common.data_types
    kinds = types.FloatTensorType, types.Int64TensorType, types.StringTensorType
    inputs = [(name, kind([None, 1])) for name, kind in zip(frame, kinds, strict=True)]
    path = save(tmp_path, skl2onnx.convert_sklearn(pipeline, initial_types=inputs))
    file = tmp_path / "rows.csv"
    frame.assign(species=SPECIES).iloc[:, ::-1].to_csv(file, sep=";", decimal=",")
    check_classifier(path, file, pipeline, frame)

    frame.drop(columns="site").to_csv(file)
    assert 'no column for the input "site"' in ask(path, f"predict {file}", code=2)[0]["error"]


@pytest.mark.parametrize("y", [IRIS.target, IRIS.target % 2, AMOUNT], ids=["3", "2", "regressor"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_libraries_with_missing_values(tmp_path, library, y):
    rows = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    if library == "lightgbm":
        kind = lightgbm.LGBMRegressor if y is AMOUNT else lightgbm.LGBMClassifier
        estimator, convert = (
            kind(n_estimators=8, n_jobs=1, verbose=-1),
            onnxmltools.convert_lightgbm,
        )
    else:
        kind = xgboost.XGBRegressor if y is AMOUNT else xgboost.XGBClassifier
        estimator, convert = kind(n_estimators=8, n_jobs=1), onnxmltools.convert_xgboost
    model = convert(estimator.fit(rows, y), initial_types=[("X", FloatTensorType([None, 4]))])
    check = check_regressor if y is AMOUNT else check_classifier
    check(save(tmp_path, model), write_rows(tmp_path, rows), estimator, rows)


def test_a_tree_compiled_to_tensor_operators(tmp_path):
    """A level at a time, as Hummingbird's tree traversal does it."""
    estimator = tree.DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, IRIS.target)
    t, own = estimator.tree_, np.arange(estimator.tree_.node_count)
    weights = {
        "feature": np.maximum(t.feature, 0),
        "threshold": t.threshold.astype(np.float32),
        "left": np.where(t.children_left < 0, own, t.children_left),
        "right": np.where(t.children_right < 0, own, t.children_right),
        "leaf": t.value[:, 0].astype(np.float32),
        "flat": np.array([-1]),
        "one": np.array([1]),
    }
    nodes = [
        node("Shape", "X", "rows", end=1),
        node("Concat", "rows one", "column", axis=0),
        node("Expand", "zero column", "at0"),
    ]
    for i in range(3):
        nodes += [node("Gather", f"{x} at{i}", f"{x}{i}") for x in list(weights)[:4]]
        nodes += [
            node("GatherElements", f"X feature{i}", f"x{i}", axis=1),
            node("LessOrEqual", f"x{i} threshold{i}", f"below{i}"),
            node("Where", f"below{i} left{i} right{i}", f"at{i + 1}"),
        ]
    nodes += [
        node("Reshape", "at3 flat", "at"),
        node("Gather", "leaf at", "probabilities"),
        node("ArgMax", "probabilities", "label", axis=1),
    ]
    weights["zero"] = np.array(0)
    model = make_model(nodes, {"X": (F32, ["n", 4])}, "label probabilities", weights)
    check_classifier(save(tmp_path, model), write_rows(tmp_path), estimator)


@pytest.mark.parametrize("count", [1, 3, 149])
def test_a_fixed_batch_axis_is_fed_in_chunks(tmp_path, count):
    path = onnxruntime.datasets.get_example("logreg_iris.onnx")
    session, rows = onnxruntime.InferenceSession(path), X[:count, :2]
    results = [session.run(None, {"float_input": np.tile(row, (3, 1))}) for row in rows]
    np.savetxt(tmp_path / "rows.txt", rows)
    labels, shares = ask(path, *(f"{x} {tmp_path}/rows.txt" for x in ("predict", "predict-proba")))
    assert labels["values"] == [label[0] for label, _ in results]
    expected = [list(maps[0].values()) for _, maps in results]
    np.testing.assert_allclose(shares["values"], expected, atol=1e-6)


def test_the_chunk_that_fails_stays_loaded(tmp_path):
    model = make_model([node("Div", "six x", "y")], {"x": (I64, [2, 1])}, "y", {"six": 6})
    path, file = save(tmp_path, model), write_rows(tmp_path, {"x": [1, 2, 3, 0, 6]})
    failure, loaded = ask(path, f"predict {file}", "print x", options=["--keep-going"], code=3)
    assert "rows from 2 on" in failure["error"]
    assert loaded["values"] == [[3], [0]]


def test_without_a_file_it_takes_the_present_inputs(tmp_path):
    model = make_model([node("Neg", "x", "y")], {"x": (I64, ["n", 1])}, "y")
    replies = ask(save(tmp_path, model), "input [[1],[2]]", "predict", "predict-proba", code=2)
    assert replies[1]["values"] == [-1, -2]
    assert "only labels" in replies[2]["error"]
