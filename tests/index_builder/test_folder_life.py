"""The whole life of an index folder, against a model, while a server answers from it."""

import copy
import itertools
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from nearword.client import Client
from nearword.errors import BuildError
from nearword.index import Index
from nearword.index.storage import history
from nearword.index_builder import add_set, build, promote, remove_set, rollback, versions
from tests.helpers.killing import killer
from tests.helpers.processes import Load, wait_for

TEAMS = [["a"], ["b"], ["a", "b"]]
clock = itertools.count(1)


@dataclass
class Model:
    """A version is (when it was made, its serial). Each change yields after each of its steps."""

    path: Path
    current: tuple | None = None
    disk: set = field(default_factory=set)
    last: dict = field(default_factory=dict)
    """For each version, the time and kind of the last thing that happened to it."""
    sets: dict = field(default_factory=dict)
    """The lines of each, or None once it is removed."""

    def having(self, state):
        """Most recent first, without the current version."""
        found = [each for each in self.disk - {self.current} if self.last[each][1] == state]
        return sorted(found, key=self.last.get, reverse=True)

    def note(self, version, state):
        self.last[version] = next(clock), state

    def drop(self, doomed):
        for version in doomed:
            self.disk.remove(version)
            yield

    def add(self, serial):
        self.disk.add(version := (next(clock), serial))
        self.note(version, "staged")
        return version

    def serve(self, version, keep):
        (time, state), others = self.last[self.current], self.having("served")
        # A kill or a copy may have left the current version off the top of the record.
        if state == "staged" or (state == "served" and others and self.last[others[0]][0] > time):
            self.note(self.current, "served")
            yield
        self.current = version
        yield
        self.note(version, "served")
        yield
        yield from self.drop((self.having("served") + self.having("rejected"))[keep - 1 :])

    def build(self, serial, stage, keep):
        version = self.add(serial)
        yield
        if not stage:
            yield from self.serve(version, keep)
        yield from self.drop(self.having("staged")[keep:])

    def install(self, other, keep):
        if is_new := other.current[1] != self.current[1]:
            version = self.add(other.current[1])
            yield
        for name in sorted(other.sets):
            self.sets[name] = other.sets[name]
            yield
        yield from self.serve(version if is_new else self.current, keep)

    def rollback(self):
        target = self.having("served")[0]
        self.note(self.current, "rejected")
        yield
        self.current = target
        yield

    def expected(self):
        listed = [
            (f"{each[1]}.txt", "current" if each == self.current else self.last[each][1])
            for each in sorted(self.disk)
        ]
        order = [(sorted(self.disk).index(v), self.last[v][1]) for v in self.by_last_event()]
        return listed, order, self.current[1], self.live_sets()

    def by_last_event(self):
        return sorted(self.disk, key=self.last.get)

    def live_sets(self):
        return {name: lines for name, lines in self.sets.items() if lines}


def answers(words):
    """The serial of the version that answers, and the lines of each set."""
    sets = {
        name: sorted(each.word for each in words.neighbours("serial", among_set=name))
        for name in words.info().sets
    }
    return serial_of(words), sets


def observed(path):
    found = versions(path)
    names = [each.name for each in found]
    order = [(names.index(each.version.name), each.state) for each in history.latest(path)]
    return [(each.source, each.state) for each in found], order, *answers(Index.open(path))


places = st.sampled_from(["served", "served", "elsewhere"])
keeps = st.sampled_from([3, 3, 2, 1])


def kills(steps):
    return st.none() | st.none() | st.sampled_from(range(steps))


class Life(RuleBasedStateMachine):
    def __init__(self, root, run_killed, client, ever_current):
        super().__init__()
        self.root, self.run_killed, self.client = root, run_killed, client
        self.ever_current = ever_current
        self.models = {place: start(root, place) for place in ("elsewhere", "served")}
        ever_current.add(self.models["served"].current[1])

    def change(self, place, steps, kill, function, *arguments, **options):
        """A change that is killed must leave what one of its steps leaves."""
        model = self.models[place]
        states = [copy.deepcopy(model), *(copy.deepcopy(model) for _ in steps)]
        if kill is None:
            function(*arguments, **options)
        elif self.run_killed(kill, function, *arguments, **options):
            found = observed(model.path)
            matches = [state for state in states if state.expected() == found]
            assert matches, found
            self.models[place] = matches[0]

    @rule(place=places, stage=st.booleans(), keep=keeps, kill=kills(30))
    def build(self, place, stage, keep, kill):
        model, serial = self.models[place], next(clock)
        steps, file = model.build(serial, stage, keep), source(self.root, serial)
        self.change(place, steps, kill, build, file, model.path, exact=True, stage=stage, keep=keep)

    @rule(place=places)
    def build_the_wrong_file(self, place):
        with pytest.raises(BuildError, match="lacks 3"):
            build((["x", "y", "z"], [[1, 2]] * 3), self.models[place].path, exact=True)

    @rule(place=places, keep=keeps, kill=kills(12))
    def promote(self, place, keep, kill):
        model = self.models[place]
        staged = model.having("staged")
        if staged and staged[0] > max(model.disk.difference(staged)):
            self.change(place, model.serve(staged[0], keep), kill, promote, model.path, keep=keep)
        else:
            with pytest.raises(BuildError, match="no staged version"):
                promote(model.path)

    @rule(place=places, pick=st.integers(0, 5), kill=kills(12))
    def promote_by_number(self, place, pick, kill):
        model = self.models[place]
        numbers = [each.number for each in versions(model.path)]
        number = numbers[pick % len(numbers)]
        matches = [v for v, n in zip(sorted(model.disk), numbers, strict=True) if n == number]
        steps = model.serve(model.current if model.current in matches else matches[-1], 3)
        self.change(place, steps, kill, promote, model.path, version=number)

    @rule(keep=keeps, kill=kills(30))
    def promote_from_elsewhere(self, keep, kill):
        model, other = self.models["served"], self.models["elsewhere"]
        steps = model.install(other, keep)
        self.change("served", steps, kill, promote, model.path, source=other.path, keep=keep)

    @rule()
    def copy_from_elsewhere(self):
        model, other = self.models["served"], self.models["elsewhere"]
        subprocess.run(["cp", "-r", f"{other.path}/.", model.path], check=True)
        model.current = other.current
        model.disk |= other.disk
        model.sets |= other.sets
        model.last |= {v: max(at, model.last.get(v, at)) for v, at in other.last.items()}

    @rule(place=places, kill=kills(10))
    def roll_back(self, place, kill):
        model = self.models[place]
        if model.having("served"):
            self.change(place, model.rollback(), kill, rollback, model.path)
        else:
            with pytest.raises(BuildError, match="no earlier version"):
                rollback(model.path)

    @rule(place=places, name=st.sampled_from(["team", "extra"]), lines=st.sampled_from(TEAMS))
    def change_a_set(self, place, name, lines):
        model = self.models[place]
        if name == "extra" and model.sets.get(name):
            remove_set(model.path, name)
            model.sets[name] = None
        else:
            add_set(model.path, name, lines)
            model.sets[name] = lines

    @invariant()
    def folders_match_their_models(self):
        self.ever_current.add(self.models["served"].current[1])
        for model in self.models.values():
            assert observed(model.path) == model.expected()

    def teardown(self):
        """The server catches up."""
        model = self.models["served"]
        wait_for(lambda: serial_of(self.client) == model.current[1], 10)
        wait_for(lambda: team_of(self.client) == model.sets["team"], 10)


def source(root, serial):
    (file := root / f"{serial}.txt").write_text(f"serial 1 {serial}\na 1 0\nb 0 1\n")
    return file


def start(root, place):
    """A new folder, in place of any that was there."""
    model, serial = Model(root / place, sets={"team": TEAMS[0]}), next(clock)
    shutil.rmtree(model.path, ignore_errors=True)
    build(source(root, serial), model.path, exact=True)
    add_set(model.path, "team", TEAMS[0])
    model.current = model.add(serial)
    model.note(model.current, "served")
    return model


def serial_of(words):
    return round(words.vectors(["serial"])[0][1])


def team_of(words):
    return sorted(each.word for each in words.neighbours("serial", among_set="team"))


def test_the_life_of_a_folder(serve, tmp_path):
    ever_current = {start(tmp_path, "served").current[1]}
    with (
        Client(serve(tmp_path / "served").address, timeout=30) as client,
        killer() as run_killed,
        Load(lambda: (serial_of(client), team_of(client)), threads=1) as load,
    ):
        run_state_machine_as_test(
            lambda: Life(tmp_path, run_killed, client, ever_current),
            # Shrinking would take minutes, since each try waits for the server.
            settings=settings(max_examples=7, stateful_step_count=35, phases=[Phase.generate]),
        )
    assert not load.errors
    serials = {serial for serial, _ in load.results}
    assert len(serials) > 5
    assert serials <= ever_current
    assert all(team in TEAMS for _, team in load.results)
