"""Random models with If, Loop, Scan and functions, and what NumPy makes of them.

Every float operator rounds once, so NumPy gives the same bits in each precision. Every tensor has a
name of its own.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
from harness import BOOL, F32, I64, make_graph, make_model, node
from onnx import helper

WIDTH = 256
PRECISIONS = {"native": np.float32, "f16": np.float16, "f64": np.float64}
PLAIN = {
    "Add": (lambda a, b: [a + b], {}),
    "Sub": (lambda a, b: [a - b], {}),
    "Mul": (lambda a, b: [a * b], {}),
    "Neg": (lambda a: [-a], {}),
    "Greater": (lambda a, b: [a > b], {}),
    "Gather": (lambda a, index: [a[index]], {}),
    "Concat": (lambda a, b: [np.concatenate([a, b])], {"axis": 0}),
    "Split": (lambda a: np.split(a, 2), {"num_outputs": 2}),
}


@dataclass(eq=False)
class Node:
    id: str
    op: str
    inputs: list
    outputs: list
    graphs: list


@dataclass(eq=False)
class Graph:
    prefix: str
    inputs: list
    vectors: list  # that it can read
    factor: str  # a weight
    around: tuple  # the graphs that it lies in
    nodes: list = field(default_factory=list)
    outputs: list = field(default_factory=list)


class RandomModel:
    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()
        numpy = np.random.default_rng(chance.getrandbits(32))
        self.x, w = numpy.uniform(-1, 1, (2, WIDTH)).astype(np.float32)
        table = numpy.uniform(-1, 1, (2, WIDTH)).astype(np.float32)
        self.weights = {"w": w, "table": table, "zero": np.float32(0), "first": np.array(0)}
        self.graphs, self.vectors, self.counts = [], ["x"], []
        self.root = self.graph("", ["x"], ["x"], "w", ())
        self.fill(self.root, chance.randint(3, 6))
        self.nodes = [item for graph in self.graphs for item in graph.nodes]
        self.home = {
            name: graph
            for graph in self.graphs
            for name in [*graph.inputs, *(name for item in graph.nodes for name in item.outputs)]
        }
        self.read = {name for item in self.nodes for name in item.inputs}
        self.read |= {name for graph in self.graphs for name in graph.outputs}

    def name(self, is_vector=False):
        name = f"t{next(self.numbers)}"
        self.vectors += [name] * is_vector
        return name

    def graph(self, *fields):
        self.graphs.append(Graph(*fields))
        return self.graphs[-1]

    def add(self, graph, op, inputs, vectors=1, others=0, graphs=()):
        outputs = [self.name(i < vectors) for i in range(vectors + others)]
        graph.nodes.append(Node(f"{graph.prefix}#{len(graph.nodes)}", op, inputs, outputs, graphs))
        graph.vectors += outputs[:vectors]
        return list(outputs)

    def pick(self, graph):
        return self.chance.choice(graph.vectors[-3:] + graph.vectors)

    def condition(self, graph):
        element = self.add(graph, "Gather", [self.pick(graph), "first"], 0, 1)
        return self.add(graph, "Greater", [*element, "zero"], 0, 1)[0]

    def inner(self, graph, attribute, inputs, vectors, factor=None):
        prefix = f"{graph.prefix}#{len(graph.nodes)}/{attribute}"
        visible = vectors if factor else graph.vectors + vectors
        inner = self.graph(prefix, inputs, visible, factor or graph.factor, (*graph.around, graph))
        self.fill(inner, self.chance.randint(1, 3))
        return inner

    def fill(self, graph, count):
        kinds = ["Add", "Sub", "Mul", "Neg", "Split"]
        if len(graph.around) < 2:
            sees_weights = graph.factor == "w"
            kinds += ["Call"] + ["If", "Loop", "Scan"] * sees_weights * (2 - len(graph.around))
        for _ in range(count):
            self.add_random(graph, self.chance.choice(kinds))
        graph.outputs = [graph.vectors[-1]]

    def add_random(self, graph, kind):
        a, b = self.pick(graph), self.pick(graph)
        if kind == "Split":
            self.add(graph, kind, self.add(graph, "Concat", [a, b], 0, 1), 2)
        elif kind == "If":
            test = self.condition(graph)
            branches = [self.inner(graph, f"{side}_branch/", [], []) for side in ("then", "else")]
            self.add(graph, kind, [test], graphs=branches)
        elif kind == "Call":
            names = [self.name(True), self.name()]
            body = self.inner(graph, "", names, names[:1], names[1])
            self.add(graph, kind, [a, graph.factor], graphs=[body])
        elif kind in ("Loop", "Scan"):
            self.add_loop(graph, kind, a)
        else:
            self.add(graph, kind, {"Neg": [a], "Mul": [a, graph.factor]}.get(kind, [a, b]))

    def add_loop(self, graph, kind, start):
        has_rows = self.chance.random() < 0.5
        if kind == "Scan":
            names = [self.name(True), self.name()]
            body, inputs = self.inner(graph, "body/", names, names[:1]), [start, "table"]
            body.outputs = self.add(body, "Add", [body.vectors[-1], names[1]])
        else:
            names = [self.name(), self.name(), self.name(True)]
            body, inputs = self.inner(graph, "body/", names, names[2:]), [self.name(), "", start]
            self.weights[inputs[0]] = np.array(self.chance.randint(has_rows, 4))
            self.counts.append(inputs[0])
            if self.chance.random() < 0.3:
                inputs[1], self.weights["yes"] = "yes", np.array(True)
            body.outputs.insert(0, self.condition(body) if inputs[1] else names[1])
        if has_rows:
            body.outputs += self.add(body, "Neg", [self.pick(body)])
        outputs = self.add(graph, kind, inputs, 1, has_rows, [body])
        if has_rows and self.chance.random() < 0.5:
            self.add(graph, "Gather", [outputs[1], "first"])

    def to_onnx(self):
        functions = []

        def subgraph(graph, types):
            inputs = dict(zip(graph.inputs, types, strict=True))
            return make_graph(nodes_of(graph), inputs, " ".join(graph.outputs))

        def convert(item):
            vector, body = (F32, [WIDTH]), item.graphs[0] if item.graphs else None
            if item.op == "Call":
                name, opsets = f"F{item.outputs[0]}", [helper.make_opsetid("", 21)]
                opsets.append(helper.make_opsetid("local", 1))
                inside = body.inputs, body.outputs, nodes_of(body), opsets
                functions.append(helper.make_function("local", name, *inside))
                return node(name, item.inputs, item.outputs, domain="local")
            if item.op == "If":
                then, otherwise = (subgraph(graph, []) for graph in item.graphs)
                attributes = {"then_branch": then, "else_branch": otherwise}
            elif item.op == "Loop":
                attributes = {"body": subgraph(body, [(I64, []), (BOOL, []), vector])}
            elif item.op == "Scan":
                attributes = {"body": subgraph(body, [vector] * 2), "num_scan_inputs": 1}
            else:
                attributes = PLAIN[item.op][1]
            return node(item.op, item.inputs, item.outputs, **attributes)

        def nodes_of(graph):
            return [convert(item) for item in graph.nodes]

        nodes, (output,) = nodes_of(self.root), self.root.outputs
        return make_model(
            nodes, {"x": self.x}, output, self.weights, domains={"local": 1}, functions=functions
        )


@dataclass(eq=False)
class Scope:
    """One run of one graph. `path` is the pass, and then a node and an iteration for each depth."""

    graph: Graph
    path: tuple
    chain: tuple = ()  # the scopes around it, and itself
    values: dict = field(default_factory=dict)
    latest: dict = field(default_factory=dict)  # by graph: its last run inside this one


@dataclass
class Place:
    """Where a run can stand."""

    scope: Scope
    index: int
    steps: int
    last: tuple  # the node that completed last, and its scope
    completed: bool  # on the way here

    @property
    def path(self):
        return (*self.scope.path, self.index)

    @property
    def next(self):
        return [*self.scope.graph.nodes, None][self.index]


@dataclass
class Change:
    """What `set` did."""

    name: str
    value: np.ndarray
    iterations: dict  # by graph; it holds in every iteration of the others
    first_pass: int
    once: bool

    def holds(self, scope):
        late = scope.path[0] - self.first_pass
        return (late == 0 or (late > 0 and not self.once)) and all(
            self.iterations.get(at.graph, at.path[-1]) == at.path[-1] for at in scope.chain
        )


class Run:
    """A whole run, computed from the start with nothing cached, as the list of its places."""

    def __init__(self, model, passes, is_fed, changes, precisions):
        self.model, self.changes, self.precisions = model, changes, precisions
        self.places, self.steps, self.last = [], 0, (None, None)
        x = model.x
        for number in range(passes):
            scope = self.run_graph(model.root, (number,), (), [x], True)
            if is_fed:
                y = self.get(scope, model.root.outputs[0])
                x = (y.astype(np.promote_types(y.dtype, np.float32)) * 0.5).astype(np.float32)

    def changed(self, scope, name):
        holding = [item for item in self.changes if item.name == name and item.holds(scope)]
        return holding[-1].value if holding else None

    def get(self, scope, name):
        """None for a tensor of a graph that does not run."""
        home = self.model.home.get(name, self.model.root)
        around = next(at for at in scope.chain[::-1] if at.graph in (home, *home.around))
        own = around if around.graph is home else around.latest.get(home)
        value = own and self.changed(own, name)
        if own is None or value is not None:
            return value
        return own.values.get(name, self.model.weights.get(name))

    def held(self, path, values):
        dtype = PRECISIONS[[name for start, name in self.precisions if start <= path][-1]]
        return [value.astype(dtype) if value.dtype.kind == "f" else value for value in values]

    def run_graph(self, graph, path, around, arguments, visited):
        scope = Scope(graph, path, values=dict(zip(graph.inputs, arguments, strict=True)))
        scope.chain = (*around, scope)
        if visited:
            for outer in around:
                outer.latest[graph] = scope
            self.places.append(Place(scope, 0, self.steps, self.last, False))
        for index, item in enumerate(graph.nodes):
            is_set = [self.changed(scope, name) is not None for name in item.outputs]
            needed = [name in self.model.read for name in item.outputs]
            supplied = any(is_set) and all(map(bool.__ge__, is_set, needed))
            results = self.run_node(item, scope, (*path, index), visited and not supplied)
            scope.values.update(zip(item.outputs, results, strict=True))
            if visited:
                self.steps, self.last = self.steps + 1, (item, scope)
                self.places.append(Place(scope, index + 1, self.steps, self.last, True))
        return scope

    def run_node(self, item, scope, path, visited):
        inputs = [self.get(scope, name) if name else np.array(True) for name in item.inputs]

        def results(graph, iteration, arguments):
            inner = self.run_graph(graph, (*path, iteration), scope.chain, arguments, visited)
            return [self.get(inner, name) for name in graph.outputs]

        if item.op in PLAIN:
            return [np.asarray(value) for value in PLAIN[item.op][0](*self.held(path, inputs))]
        if item.op == "If":
            return results(item.graphs[0 if inputs[0] else 1], 0, [])
        if item.op == "Call":
            return results(item.graphs[0], 0, inputs)
        (body,), is_loop, rows = item.graphs, item.op == "Loop", []
        count, going, carried = inputs if is_loop else (len(inputs[1]), True, inputs[0])
        for i in range(count):
            arguments = [np.array(i), going, carried] if is_loop else [carried, inputs[1][i]]
            end = (*path, i, len(body.nodes))
            made = self.held(end, results(body, i, arguments))
            going = made.pop(0) if is_loop else True
            carried, rows = made[0], self.held(end, rows) + made[1:]
            if not going:
                break
        return [carried, *([np.stack(rows)] if rows else [])]
