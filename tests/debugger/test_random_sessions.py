"""Random commands on random models under small budgets give what NumPy and the manual say.

ONNXVIEW_SEEDS=FIRST:END runs other seeds. A failure shows its commands, and leaves its model.
"""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest
from harness import onnxview, save
from random_models import PRECISIONS, Change, Node, RandomModel, Run

SEEDS = range(*map(int, os.environ.get("ONNXVIEW_SEEDS", "0:300").split(":")))


@dataclass
class Breakpoint:
    number: int
    node: Node
    after: bool
    holds: object  # a function of the run and the node's scope
    temporary: bool
    ignored: int = 0


class Session:
    """Chooses commands, and notes the reply that each must give."""

    def __init__(self, chance, model):
        self.chance, self.model, self.script = chance, model, []
        self.changes, self.precisions, self.is_fed = [], [((), "native")], False
        self.breakpoints, self.last_number = [], 0
        self.start(1)

    def start(self, passes):
        self.passes, self.precisions = passes, [((), self.precisions[-1][1])]
        self.compute()
        self.at, self.stands_before, self.frame = 0, False, 0

    def compute(self):
        self.run = Run(self.model, self.passes, self.is_fed, self.changes, self.precisions)

    @property
    def place(self):
        return self.run.places[self.at]

    @property
    def scope(self):
        return self.place.scope.chain[-1 - self.frame]

    def say(self, line, **expected):
        self.script.append((line, expected))

    def find_place_again(self):
        """The same place, or where the run first goes another way."""
        old = self.place
        self.compute()

        def is_there(place):
            pairs = zip(place.scope.chain, old.scope.chain, strict=False)
            return place.path >= old.path or any(
                a.path == b.path and a.graph is not b.graph for a, b in pairs
            )

        self.at = next(i for i, place in enumerate(self.run.places) if is_there(place))
        graphs = [[scope.graph for scope in place.scope.chain] for place in (self.place, old)]
        if self.place.path != old.path or graphs[0] != graphs[1]:
            self.stands_before, self.frame = False, 0

    def meet_breakpoints(self, after):
        place, first = self.place, None
        node, scope = place.last if after else (place.next, place.scope)
        for point in list(self.breakpoints) if place.completed or not after else []:
            if point.node is node and point.after == after and point.holds(self.run, scope):
                if point.ignored:
                    point.ignored -= 1
                    continue
                first = first or point.number
                if point.temporary:
                    self.breakpoints.remove(point)
        return first

    def stop(self, line, reason, before=False, number=None, **more):
        node = self.place.next if before else self.place.last[0]
        self.stands_before, self.frame = before, 0
        self.say(line, stop=(reason, node and node.id, number), **more)

    def forward(self, line, count=None, depth=99, target=None):
        """With a count, it ends after so many nodes have completed at that depth or above."""
        steps, end = self.place.steps, len(self.run.places) - 1
        excused = self.stands_before or count is not None
        is_step = line.startswith("step")
        while self.at < end:
            ran = self.place.steps - steps
            number = None if excused or (is_step and not ran) else self.meet_breakpoints(False)
            if number or (not excused and target and self.place.next is target):
                return self.stop(line, "breakpoint", True, number, ran=ran)
            self.at, excused = self.at + 1, False
            ran = self.place.steps - steps
            if number := self.meet_breakpoints(True):
                return self.stop(line, "breakpoint", False, number, ran=ran)
            if count and self.place.completed and len(self.place.scope.chain) <= depth:
                count, depth = count - 1, depth if is_step else len(self.place.scope.chain)
                if not count and self.at < end:
                    return self.stop(line, "step", ran=ran)
        return self.stop(line, "done", ran=self.place.steps - steps)

    def do_step(self):
        count = self.chance.choice([1, 1, 2, 3, 7, 20])
        self.forward(f"step {count}", count)

    def do_next(self):
        count = self.chance.randint(1, 3)
        self.forward(f"next {count}", count, len(self.place.scope.chain))

    def do_finish(self):
        depth = len(self.scope.chain) - 1
        self.forward("finish", 1 if depth else None, depth)

    def do_continue(self):
        self.forward("continue")

    def do_until(self):
        node, (number, index, *_) = self.chance.choice(self.model.nodes), self.place.path
        if number + 1 < self.passes or int(node.id[1:].partition("/")[0]) >= index:
            self.forward(f"until {node.id}", target=node)

    def do_run(self):
        self.start(self.chance.randint(1, 4))
        self.forward(f"run --passes {self.passes}")

    def do_back(self):
        count = self.chance.choice([1, 1, 2, 5, 13, 30])
        steps = max(self.place.steps - count, 0)
        self.at = next(i for i, place in enumerate(self.run.places) if place.steps == steps)
        self.stop(f"back {count}", "step")

    def do_reverse(self):
        for moment in reversed(range(2 * self.at + self.stands_before)):
            self.at, before = divmod(moment, 2)
            if number := self.meet_breakpoints(not before):
                return self.stop("reverse-continue", "breakpoint", bool(before), number)
        self.at = 0
        return self.stop("reverse-continue", "step")

    def do_break(self):
        node, wanted = self.chance.choice(self.model.nodes), self.chance.randrange(3)
        command, output = self.chance.choice(["break", "break", "tbreak", "watch"]), node.outputs[0]
        conditions = {
            "": lambda run, scope: True,
            f" if $pass != {wanted}": lambda run, scope: scope.path[0] != wanted,
        }
        if output in self.model.vectors:
            conditions[" if $out[1] > 0"] = lambda run, scope: run.get(scope, output)[1] > 0
        text, holds = self.chance.choice(list(conditions.items()))
        after = command == "watch" or "$out" in text
        self.last_number += 1
        self.breakpoints.append(Breakpoint(self.last_number, node, after, holds, command[0] == "t"))
        self.say(f"{command} {output if command == 'watch' else node.id}{text}")
        if self.chance.random() < 0.25:
            self.breakpoints[-1].ignored = wanted
            self.say(f"ignore {self.last_number} {wanted}")

    def do_delete(self):
        if self.breakpoints:
            self.say(f"delete {self.breakpoints.pop(0).number}")

    def do_frame(self):
        self.frame = self.chance.randrange(len(self.place.scope.chain))
        self.say(f"frame {self.frame}")

    def some_name(self, names):
        """Mostly one of the graph that the run is in."""
        near = [name for name in names if self.model.home.get(name) is self.scope.graph]
        return self.chance.choice(near if near and self.chance.random() < 0.6 else names)

    def do_set(self):
        name = self.some_name([*self.model.vectors, "w", *self.model.counts])
        old, once = self.run.get(self.scope, name), self.chance.random() < 0.3
        if old is None:
            return
        value, number = old.copy(), self.chance.randint(-8, 8) / 4
        part = self.chance.choice(["", "[:2]", "[[0, -1]]"])
        if name in self.model.counts:
            part, number = "", self.chance.randint(1, 4)
        value[{"": ..., "[:2]": slice(2), "[[0, -1]]": [0, -1]}[part]] = number
        iterations = {scope.graph: scope.path[-1] for scope in self.scope.chain[1:]}
        self.changes.append(Change(name, value, iterations, self.place.path[0], once))
        self.say(f"set {'--once ' * once}{name}{part} = {number}")
        self.find_place_again()

    def do_unset(self):
        if self.changes:
            name = self.chance.choice(self.changes).name
            self.changes = [change for change in self.changes if change.name != name]
            self.say(f"unset {name}")
            self.find_place_again()

    def do_precision(self):
        name, here = self.chance.choice(list(PRECISIONS)), self.place.path
        self.precisions = [*(item for item in self.precisions if item[0] < here), (here, name)]
        self.say(f"precision {name}")
        self.find_place_again()

    def do_feed(self):
        self.is_fed = not self.is_fed
        self.say(f"feed x = {self.model.root.outputs[0]} * 0.5" if self.is_fed else "unfeed")
        if self.place.path[0]:
            self.start(1)
        else:
            self.find_place_again()

    def do_print(self):
        node, scope = self.place.last
        if node and not self.frame and self.chance.random() < 0.3:
            text, value = "$out", self.run.get(scope, node.outputs[0])
        else:
            text = self.some_name([name for item in self.model.nodes for name in item.outputs])
            value = self.run.get(self.scope, text)
        if value is not None and value.ndim:
            self.say(f"print {text}[..., ::85]", values=value[..., ::85])
        elif value is not None:
            self.say(f"print {text}", values=value)

    def do_backtrace(self):
        self.say("backtrace", next=self.place.next and self.place.next.id)
        self.say("print $pass", values=np.array(self.place.path[0]))


ODDS = {"step": 6, "next": 2, "finish": 1, "continue": 2, "until": 1, "run": 2, "back": 4}
ODDS |= {"reverse": 2, "break": 3, "delete": 1, "frame": 1, "set": 4, "unset": 1, "precision": 2}
ODDS |= {"feed": 1, "print": 16, "backtrace": 2}


def check(reply, expected):
    assert reply["ok"]
    if "stop" in expected:
        stop = reply["stop"]
        found = stop["reason"], stop["node"] and stop["node"]["id"], stop.get("breakpoint")
        assert found == expected["stop"]
        assert reply["ran"] == expected.get("ran", reply["ran"])
    if "next" in expected:
        assert (reply["frames"][0]["node"] or {}).get("id") == expected["next"]
    if "values" in expected:
        values = np.array(reply["values"], reply["dtype"])
        np.testing.assert_array_equal(values, expected["values"], strict=True)


def try_seed(seed, folder):
    """Whether the budget sufficed to the end. It may not, since what was set is never dropped."""
    chance = random.Random(seed)
    model = RandomModel(chance)
    session = Session(chance, model)
    with np.errstate(all="ignore"):
        for name in chance.choices(list(ODDS), list(ODDS.values()), k=70):
            getattr(session, f"do_{name}")()
    np.save(folder / "x.npy", model.x)
    path, lines = save(folder, model.to_onnx()), [line for line, _ in session.script]
    memory = chance.choice(["32K", "48K", "64K", "1G"])
    options = "--json", "--keep-going", "--threads", 1, "--memory", memory, "-i", folder / "x.npy"
    replies = onnxview(*options, path, stdin="\n".join(lines)).replies
    for index, (reply, (_, expected)) in enumerate(zip(replies, session.script, strict=True)):
        if "--memory" in reply.get("error", "") and memory != "1G":
            return False
        try:
            check(reply, expected)
        except AssertionError as failure:
            script = "; ".join(lines[: index + 1])
            raise AssertionError(f"seed {seed}, {path} in {memory}: {script}\n{reply}") from failure
    return True


@pytest.mark.slow
def test_random_sessions(tmp_path):
    finished = [try_seed(seed, tmp_path) for seed in SEEDS]
    assert finished.count(False) <= len(finished) // 10
