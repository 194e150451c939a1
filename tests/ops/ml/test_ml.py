"""The operators of ai.onnx.ml."""

import numpy as np
import onnxview
import pytest
from harness import ask, floats, make_model, node, save, show, to_tensor
from onnx import TensorProto, helper
from oracle import check_op, one_node, op_error, run_onnxruntime, run_ours, run_reference
from scipy import special

ML = "ai.onnx.ml"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TYPES = [np.float32, np.float64, np.int32, np.int64]


def check(op, inputs, version=3, **details):
    return check_op(op, inputs, domain=ML, domain_opset=version, **details)


def ours(op, inputs, version=3, **details):
    return run_ours(*one_node(op, inputs, domain=ML, domain_opset=version, **details))


def error(op, inputs, version=3, **details):
    return op_error(op, inputs, domain=ML, domain_opset=version, **details)


def numbers(*shape, seed=0):
    return floats(*shape, seed=seed).ravel().tolist()


def rows(count, features, dtype=np.float32, missing=False):
    """Whole numbers, so that features often equal thresholds."""
    random = np.random.default_rng(count)
    x = random.integers(-3, 4, (count, features)).astype(dtype)
    if missing:
        x[random.random(x.shape) < 0.1] = np.nan
    return x


def forest(prefix, targets, trees=7, modes=MODES[:5], weight=None, seed=0):
    """Uneven trees over 5 features, whose leaves vote for each of `targets`."""
    random = np.random.default_rng(seed)
    nodes, votes = [], []
    for tree in range(trees):
        depths = [0]
        for at, depth in enumerate(depths):
            if depth == 5 or random.random() < 0.2:
                nodes.append((tree, at, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [
                    (tree, at, x, weight(random) if weight else random.normal()) for x in targets
                ]
                continue
            test = str(random.choice(modes)), int(random.integers(5)), float(random.integers(-2, 3))
            nodes.append((tree, at, *test, len(depths), len(depths) + 1, int(random.integers(2))))
            depths += [depth + 1] * 2
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{x}" for x in [*names.split(), "missing_value_tracks_true"]]
    names += [f"{prefix}_{x}" for x in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets", [1, 3])
def test_tree_regressor(aggregate, targets):
    trees = forest("target", range(targets), seed=targets)
    details = {"n_targets": targets, "aggregate_function": aggregate, **trees}
    x = rows(1301, 5, missing=True)
    check("TreeEnsembleRegressor", [x], base_values=numbers(targets), **details)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_tree_classifier(dtype, transform):
    details = {"post_transform": transform, **forest("class", range(3), modes=MODES)}
    labels = ["b", "", "é"]
    check(
        "TreeEnsembleClassifier",
        [rows(70, 6, dtype)],
        1,
        outputs=2,
        classlabels_strings=labels,
        **details,
    )


@pytest.mark.parametrize(
    ("voted", "bases", "transform"),
    [(0, 0, "NONE"), (0, 0, "LOGISTIC"), (0, 1, "LOGISTIC"), (0, 1, "SOFTMAX"), (1, 0, "LOGISTIC")],
)
def test_binary_trees_with_one_score(voted, bases, transform):
    details = forest("class", [voted])
    details |= {"base_values": numbers(bases)} if bases else {}
    details |= {"post_transform": transform, "classlabels_int64s": [7, 3]}
    labels, _ = check("TreeEnsembleClassifier", [rows(200, 5)], outputs=2, **details)
    assert set(labels) == {3, 7}


def test_one_score_without_negative_weights_is_a_probability_or_a_logit():
    """onnxruntime 1.26 gives -p for the first class, and earlier ones skip LOGISTIC."""
    trees = forest("class", [0], weight=lambda r: r.random() / 7)
    details = {"outputs": 2, "classlabels_int64s": [0, 1], **trees}
    labels, raw = ours("TreeEnsembleClassifier", [rows(200, 5)], **details)
    np.testing.assert_allclose(raw.sum(1), 1, rtol=1e-6)
    assert labels.tolist() == raw.argmax(1).tolist() and set(labels) == {0, 1}
    _, scores = ours("TreeEnsembleClassifier", [rows(200, 5)], post_transform="LOGISTIC", **details)
    np.testing.assert_allclose(scores, special.expit(raw[:, 1:] * [-1, 1]), rtol=1e-5)


def test_two_classes_with_a_score_each_give_the_top_label():
    details = {"classlabels_int64s": [7, 3], **forest("class", [0, 1])}
    labels, scores = ours("TreeEnsembleClassifier", [rows(50, 5)], outputs=2, **details)
    assert labels.tolist() == np.array([7, 3])[scores.argmax(1)].tolist()


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [1, 0, 0],
    "nodes_values": [0.5, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [10.0, 20.0],
    "n_targets": 1,
}


def test_thresholds_in_double_and_nodes_in_any_order():
    stump = {key: value[::-1] for key, value in STUMP.items() if key != "n_targets"}
    del stump["nodes_values"]
    stump["nodes_values_as_tensor"] = to_tensor([0, 0, 1 + 1e-12])
    x = np.array([[0, 1 + 1e-13], [0, 1 + 1e-11]])
    assert ours("TreeEnsembleRegressor", [x], **stump)[0].tolist() == [[10], [20]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "lead to node 0 of tree 0 form a cycle"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "nodes_falsenodeids[0] is 9, and tree 0 has no such"),
        ({"nodes_nodeids": [0, 1, 1]}, "node 1 of tree 0 is listed twice"),
        ({"nodes_featureids": [-1, 0, 0]}, "tests the feature -1"),
        ({"nodes_featureids": [2, 0, 0]}, "a row has 2 features, and the model reads 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, 'unknown mode "BRANCH"'),
        ({"nodes_values": [0.5]}, "nodes_values has 1 item, and needs 3"),
        ({"nodes_treeids": [0]}, "nodes_treeids has 1 item, and needs 3"),
        ({"target_ids": [0, 1]}, "target_ids[1] is 1, and must be from 0 to 0"),
        ({"target_treeids": [0, 4]}, "tree 4 has no such node"),
        ({"base_values": [1.0, 2.0]}, "base_values has 2 items, and needs 1"),
    ],
)
def test_broken_trees(change, message):
    assert message in error("TreeEnsembleRegressor", [rows(1, 2)], **STUMP | change)


def ensemble(dtype):
    """Two trees: one with two sets, and one that is only a leaf."""
    return {
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_modes": to_tensor(np.uint8([6, 1, 6, 0])),
        "nodes_featureids": [0, 1, 2, 0],
        "nodes_splits": to_tensor(np.array([0, 1, 0, 0], dtype)),
        "nodes_truenodeids": [1, 0, 2, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 4],
        "nodes_falseleafs": [0, 1, 1, 1],
        "nodes_missing_value_tracks_true": [1, 0, 0, 0],
        "membership_values": to_tensor(np.array([-1, 2, 3, np.nan, 0, np.nan], dtype)),
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": to_tensor(np.array([1, 2, 4, 8, 16], dtype)),
    }


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_tree_ensemble(dtype):
    x = rows(600, 3, dtype, missing=True)
    in_set = np.isin(x[:, 0], [-1, 2, 3]) | np.isnan(x[:, 0])
    leaves = np.where(in_set, np.where(x[:, 1] < 1, 0, 1), np.where(x[:, 2] == 0, 2, 3))
    expected = np.array([[1, 16], [0, 18], [4, 16], [0, 24]], dtype)[leaves]
    check("TreeEnsemble", [x], 5, oracle=[expected], **ensemble(dtype))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 2, 4]}, "form a cycle"),
        ({"nodes_truenodeids": [1, 5, 2, 4]}, "nodes_truenodeids[1] is 5, and there are 5 leaves"),
        ({"tree_roots": [4]}, "tree_roots[0] is 4, and there are 4 nodes"),
        ({"membership_values": to_tensor(np.float32([1]))}, "no set for node 2"),
        ({"nodes_modes": to_tensor(np.uint8([0, 0, 7, 0]))}, "node 2 has the unknown mode 7"),
        ({"leaf_weights": to_tensor(["a"])}, "leaf_weights must hold numbers"),
    ],
)
def test_broken_tree_ensemble(change, message):
    assert message in error("TreeEnsemble", [rows(1, 3)], 5, **ensemble(np.float32) | change)


def test_info_node_summarises_an_ensemble(tmp_path):
    model, _ = one_node("TreeEnsemble", [rows(1, 3)], 1, 21, ML, 5, **ensemble(np.float32))
    path = save(tmp_path, model)
    reply = ask(path, "info node #0")[0]
    counts = {"trees": 2, "nodes": 9, "leaves": 5, "depth": 2, "features": 3, "used_features": 3}
    assert reply["ensemble"] == counts | {"targets": 2}
    names = {attribute["name"] for attribute in reply["attributes"]}
    assert names == {"n_targets", "aggregate_function", "post_transform"}
    assert "2 trees, 9 nodes, depth 2, 3 features, 2 targets" in show(path, "info node #0").stdout


@pytest.mark.parametrize(
    ("scores", "labels", "transform"),
    [(3, 3, "NONE"), (3, 3, "SOFTMAX"), (2, 2, "LOGISTIC"), (1, 2, "NONE"), (1, 0, "NONE")],
)
def test_linear_classifier(scores, labels, transform):
    details = {"coefficients": numbers(scores, 37), "intercepts": numbers(scores)}
    details |= {"classlabels_ints": [9, 4, 6][:labels]} if labels else {}
    check("LinearClassifier", [floats(900, 37)], outputs=2, post_transform=transform, **details)


def test_linear_regressor():
    details = {"coefficients": numbers(2, 5), "intercepts": numbers(2), "targets": 2}
    check("LinearRegressor", [floats(9, 5)], **details)
    check("LinearRegressor", [floats(5)], **details)
    assert ours("LinearRegressor", [floats(0, 5)], **details)[0].shape == (0, 2)
    assert "4 features, and the model reads 5" in error(
        "LinearRegressor", [floats(9, 4)], **details
    )
    assert "do not make 3 rows" in error("LinearRegressor", [floats(5)], **details | {"targets": 3})


def test_probit_is_the_normal_quantile():
    p = np.array([[0, 1e-30, 1e-5, 0.3, 0.5, 0.500001, 0.99, 1, 1.5, np.nan]]).T
    (y,) = ours("LinearRegressor", [p], coefficients=[1.0], post_transform="PROBIT")
    np.testing.assert_allclose(y, special.ndtri(p), rtol=1e-6)


KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("scaled", [False, True])
def test_svm_classifier(kernel, classes, scaled):
    sizes, pairs = [3, 5, 1, 4][:classes], classes * (classes - 1) // 2
    details = {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "vectors_per_class": sizes,
        "support_vectors": numbers(sum(sizes), 6),
        "coefficients": numbers(classes - 1, sum(sizes)),
        "rho": numbers(pairs),
        "classlabels_strings": list("wxyz"[:classes]),
    }
    details |= (
        {"prob_a": numbers(pairs, seed=1), "prob_b": numbers(pairs, seed=2)} if scaled else {}
    )
    check("SVMClassifier", [floats(400, 6)], outputs=2, **details)


@pytest.mark.parametrize("classes", [2, 3])
def test_svm_classifier_without_support_vectors(classes):
    details = {"coefficients": numbers(classes, 6), "rho": [0.3], "kernel_params": [0.0] * 3}
    check(
        "SVMClassifier", [floats(40, 6)], outputs=2, classlabels_ints=[5, 2, 8][:classes], **details
    )


@pytest.mark.parametrize(
    ("kernel", "one_class"), [*((kernel, 0) for kernel in KERNELS), ("RBF", 1)]
)
def test_svm_regressor(kernel, one_class):
    details = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, 2.0], "one_class": one_class}
    details |= {"support_vectors": numbers(9, 6), "coefficients": numbers(9), "rho": [0.1]}
    check("SVMRegressor", [floats(700, 6)], n_supports=9, **details)
    message = error("SVMRegressor", [floats(1, 18)], n_supports=3, **details)
    assert "coefficients has 9 items, and needs 3" in message


@pytest.mark.parametrize("dtype", TYPES)
def test_features(dtype):
    x = rows(11, 4, dtype)
    x[3] = 0
    check("Scaler", [x], tolerance=0, offset=numbers(4), scale=numbers(4, seed=1))
    for norm in "MAX", "L1", "L2":
        check("Normalizer", [x], norm=norm)
    check("ArrayFeatureExtractor", [x, np.array([[3, 0], [0, 2]])])
    check("ArrayFeatureExtractor", [x[0], np.array([1])])
    check("FeatureVectorizer", [x, x[:, :2], x], inputdimensions=[3, 4, 4])
    check("Binarizer", [x], oracle=[(x > -0.5).astype(dtype)], threshold=-0.5)


def test_imputer():
    x = rows(30, 3, missing=True)
    check("Imputer", [x], imputed_value_floats=numbers(3), replaced_value_float=np.nan)
    check("Imputer", [x], imputed_value_floats=[9.0], replaced_value_float=1.0)
    large = np.array([[2**60, 2**60 + 1]])
    check("Imputer", [large], imputed_value_int64s=[2**62 + 1], replaced_value_int64=2**60)


def test_encoders():
    words, integers = np.array([["a", "", "zz"], ["é", "b", "a"]], object), rows(4, 3, np.int64)
    both = {"cats_strings": ["a", "é", ""], "cats_int64s": [2, -1, 0]}
    for x in words, integers:
        check("CategoryMapper", [x], default_int64=-7, default_string="?", **both)
    check("LabelEncoder", [words], 1, classes_strings=["b", "a"], default_int64=9)
    check("LabelEncoder", [integers], 1, classes_strings=["b", "a"], default_string="?")
    check("LabelEncoder", [words], 2, keys_strings=["a", "zz"], values_floats=[1.5, 2.5])
    reals = np.float32([np.nan, -0.0, 1, 2])
    check("LabelEncoder", [reals], 4, keys_floats=[0.0, np.nan, 2.0], values_int64s=[4, 5, 6])
    check("OneHotEncoder", [words], cats_strings=["b", "a"])
    check("OneHotEncoder", [integers], cats_int64s=[1, -2, 0])
    check("OneHotEncoder", [np.float32([1.5, -2, 7])], cats_int64s=[1, -2, 0])
    check("ArrayFeatureExtractor", [words, np.array([2, 0])])
    repeated = {"keys_int64s": [1, 1], "values_int64s": [4, 5]}
    check("LabelEncoder", [np.array([1])], 4, oracle=run_reference, **repeated)


@pytest.mark.parametrize(
    ("op", "inputs", "details", "message"),
    [
        ("Scaler", [floats(2, 3)], {"scale": [1.0, 2.0]}, "scale has 2 items, and a row has 3"),
        ("Imputer", [floats(2)], {}, "imputed_value_floats or imputed_value_int64s is missing"),
        ("ArrayFeatureExtractor", [floats(2, 3), [0, 3]], {}, "element [1] of input 1 is 3"),
        (
            "OneHotEncoder",
            [["a", "c"]],
            {"cats_strings": ["a"], "zeros": 0},
            'is "c", which is none',
        ),
        ("LabelEncoder", [[1]], {"keys_int64s": [1, 2], "values_floats": [1.0]}, "each key needs"),
        ("ZipMap", [floats(2, 3)], {"classlabels_int64s": [1, 2]}, "3 values, and there are 2"),
        ("FeatureVectorizer", [floats(2, 1), floats(3, 1)], {}, "differ in their number of rows"),
    ],
)
def test_errors(op, inputs, details, message):
    assert message in error(op, inputs, **details)


def map_of(keys, values):
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, []))


REALS = map_of(TensorProto.INT64, TensorProto.FLOAT), {4: 1.5, 1: -2.25}
NAMED = map_of(TensorProto.STRING, TensorProto.FLOAT), {"b": 1.5, "unknown": 2.0, "a": 3.0}
MATRIX = floats(3, 2), floats(3, 2)


@pytest.mark.parametrize(
    ("op", "given", "details"),
    [
        ("DictVectorizer", NAMED, {"string_vocabulary": ["a", "c", "b"]}),
        ("DictVectorizer", REALS, {"int64_vocabulary": [1, 2, 4]}),
        ("CastMap", REALS, {"cast_to": "TO_INT64", "map_form": "DENSE", "max_map": 1}),
        ("CastMap", REALS, {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 6}),
        ("ZipMap", MATRIX, {"classlabels_strings": ["no", "yes"]}),
        ("ZipMap", MATRIX, {"classlabels_int64s": [5, -1]}),
    ],
)
def test_maps(op, given, details):
    only = node(op, "x", "y", domain=ML, **details)
    model = make_model([only], {"x": given[0]}, "y", domains={ML: 1})
    with onnxview.Session(model) as session:
        np.testing.assert_equal(
            session.run({"x": given[1]}), run_onnxruntime(model, {"x": given[1]})
        )


def test_cast_map_of_strings():
    only = node("CastMap", "x", "y", domain=ML, map_form="SPARSE", max_map=3)
    like = map_of(TensorProto.INT64, TensorProto.STRING)
    with onnxview.Session(make_model([only], {"x": like}, "y", domains={ML: 1})) as session:
        assert session.run({"x": {2: "1.5", 0: "-3"}})[0].tolist() == [[-3, 0, 1.5]]
        for wrong, message in ({3: "1"}, "the key 3, and max_map is 3"), ({0: "a"}, "no float32"):
            with pytest.raises(onnxview.CommandError, match=message):
                session.run({"x": wrong})
