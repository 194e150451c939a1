"""Random valid models with all that makes a conversion to 16 bits hard.

They have branches, loops, functions that are called more than once, weights and Constant nodes with
several readers, casts, sequences, and outputs that are also read inside.
"""

import itertools

import numpy as np
from harness import BOOL, F32, I64, make_graph, make_model, node, to_tensor
from onnx import TensorProto, helper

WIDTH = 72  # a weight of this size is a large one
VECTOR = (F32, [WIDTH])
PLAIN = "Add Sub Mul Max Tanh Softmax Celu Constant Fill Cast Like Integer Double Sequence Norm"


class MixedModel:
    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()
        self.numpy = np.random.default_rng(chance.getrandbits(32))
        self.opset = chance.choice([17, 19, 22])
        self.names, self.functions = [], []
        self.weights = {"w": self.vector(), "v": self.vector()}
        self.x = self.numpy.uniform(-3, 3, WIDTH).astype(np.float32)
        made, nodes = ["x", "w", "v"], []
        self.fill(nodes, made, chance.randint(4, 9), 0)
        self.outputs = sorted({made[-1], chance.choice(made[3:]), chance.choice(made[3:])})
        self.proto = make_model(
            nodes,
            {"x": self.x},
            dict.fromkeys(self.outputs, VECTOR),
            self.weights,
            self.opset,
            {"local": 1},
            functions=self.functions,
        )

    def vector(self):
        """Some have elements that a Cast would turn into 0 or Inf."""
        values = self.numpy.uniform(-1, 1, WIDTH).astype(np.float32)
        values[:2] = self.chance.choice([values[:2], [1e-12, 0], [0, -1e5]])
        return values

    def name(self):
        return f"t{next(self.numbers)}"

    def add(self, nodes, op, inputs, count=1, **attributes):
        outputs = [self.name() for _ in range(count)]
        nodes.append(node(op, inputs, outputs, name=f"n{outputs[0]}", **attributes))
        self.names.append(nodes[-1].name)
        return outputs[0] if count == 1 else outputs

    def constant(self, nodes, value):
        return self.add(nodes, "Constant", [], value=to_tensor(value))

    def fill(self, nodes, made, count, depth):
        kinds = PLAIN.split() + ["If", "Loop", "Scan", "Call", "Call"] * (depth < 2)
        for _ in range(count):
            a, b = (self.chance.choice(made[-2:] + made) for _ in range(2))
            kind = self.chance.choice(kinds)
            if kind in PLAIN.split():
                made.append(self.plain(nodes, kind, a, b))
            else:
                made += getattr(self, f"add_{kind.lower()}")(nodes, made, a, b, depth + 1)

    def plain(self, nodes, kind, a, b):
        def add(op, *inputs, **attributes):
            return self.add(nodes, op, list(inputs), **attributes)

        if kind == "Constant":
            if self.chance.random() < 0.5:
                return add("Constant", value_floats=self.vector().tolist())
            return self.constant(nodes, self.vector())
        if kind == "Fill":
            value = np.float32([self.chance.choice([0.3, 1e-10, -1e9])])
            return add("ConstantOfShape", add("Shape", a), value=to_tensor(value))
        if kind == "Integer":
            whole = add("Cast", add("Tanh", a), to=self.chance.choice([I64, BOOL]))
            return add("Add", add("Cast", whole, to=F32), b)
        if kind == "Double":
            return add("CastLike", add("Neg", add("Cast", a, to=TensorProto.DOUBLE)), b)
        if kind == "Sequence":
            first = self.constant(nodes, np.int64(0))
            return add("SequenceAt", add("SequenceConstruct", a, b), first)
        if kind == "Norm":
            return add("Sub", *self.add(nodes, "LayerNormalization", [a, b], 2))
        if kind == "Cast":
            return add("Cast", a, to=F32)
        unary = kind in ("Tanh", "Softmax", "Celu")
        return add(kind.replace("Like", "CastLike"), *([a] if unary else [a, b]))

    def inner(self, visible, depth):
        nodes, made = [], list(visible)
        self.fill(nodes, made, self.chance.randint(1, 3), depth)
        return nodes, made

    def add_if(self, nodes, made, a, _, depth):
        total = self.add(nodes, "ReduceSum", [a], keepdims=0)
        test = self.add(nodes, "Greater", [total, self.constant(nodes, np.float32(0))])
        branches = {}
        for side in "then", "else":
            inside, values = self.inner(made, depth)
            branches[f"{side}_branch"] = make_graph(inside, {}, {values[-1]: VECTOR})
        return [self.add(nodes, "If", [test], **branches)]

    def body(self, made, given, depth):
        """Its nodes, the value that it carries, and the one that it stacks."""
        inside, values = self.inner(made + given, depth)
        row = self.add(inside, "Neg", [self.chance.choice(values)])
        return inside, {values[-1]: VECTOR, row: VECTOR}

    def add_loop(self, nodes, made, a, _, depth):
        counter, going, carried = self.name(), self.name(), self.name()
        inside, results = self.body(made, [carried], depth)
        inputs = {counter: (I64, []), going: (BOOL, []), carried: VECTOR}
        going_on = self.add(inside, "Identity", [going])
        body = make_graph(inside, inputs, {going_on: (BOOL, []), **results})
        trips = self.chance.randint(0, 3)
        count = self.constant(nodes, np.int64(trips))
        last, rows = self.add(nodes, "Loop", [count, "", a], 2, body=body)
        return [last, self.first_row(nodes, rows)] if trips else [last]

    def add_scan(self, nodes, made, a, b, depth):
        axis = self.constant(nodes, np.int64([0]))
        rows = [self.add(nodes, "Unsqueeze", [name, axis]) for name in (a, b)]
        table = self.add(nodes, "Concat", rows, axis=0)
        given = [self.name(), self.name()]
        inside, results = self.body(made, given, depth)
        body = make_graph(inside, dict.fromkeys(given, VECTOR), results)
        last, rows = self.add(nodes, "Scan", [a, table], 2, body=body, num_scan_inputs=1)
        return [last, self.first_row(nodes, rows)]

    def first_row(self, nodes, rows):
        return self.add(nodes, "Gather", [rows, self.constant(nodes, np.int64(0))])

    def add_call(self, nodes, _, a, b, depth):
        if self.functions and self.chance.random() < 0.6:
            name = self.chance.choice(self.functions).name
        else:
            given = [self.name(), self.name()]
            inside, values = self.inner(given, depth)
            opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]
            name = f"F{values[-1]}"
            self.functions.append(
                helper.make_function("local", name, given, values[-1:], inside, opsets)
            )
        return [self.add(nodes, name, [a, b], domain="local")]
