"""Word sets are part of what a server holds, and it prepares them before any call needs them."""

import shutil

import httpx
import pytest

from nearword.client import Client
from nearword.errors import BuildError, InvalidQueryError
from nearword.index import Index, cost
from nearword.index.storage import word_sets
from nearword.index_builder import add_set, build, remove_set
from nearword.server.metrics import Counters
from nearword.server.processes.reloader import Reloader
from tests.helpers.oracle import sample
from tests.helpers.processes import Load, wait_for


def members(client, name="s"):
    return frozenset(dict(client.neighbours("w0", among_set=name)))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_set_serves_through_a_deleted_folder_and_a_slow_copy(serve, tmp_path, workers):
    served, built = tmp_path / "served", tmp_path / "built"
    build(sample(100, 4), served)
    add_set(served, "s", ["w1", "w105"])
    add_set(served, "dropped", ["w1"])
    shutil.copytree(served, built)
    build(sample(110, 4), built)
    add_set(built, "s", ["w2"])
    remove_set(built, "dropped")
    server = serve(served, "--workers", workers)
    shutil.rmtree(served)  # before any call has named a set

    with Client(server.address, timeout=30) as client:
        with Load(lambda: (members(client), client.match("w1", "s")), 2) as load:
            served.mkdir()
            shutil.copy(built / "CURRENT", served)
            load.goes_on()
            (served / "sets").mkdir()
            (served / "sets/s.json").write_bytes((built / "sets/s.json").read_bytes()[:-4])
            wait_for(lambda: server.events("set_unreadable"))
            load.goes_on()
            for version in built.glob("version-*"):
                shutil.copytree(version, served / version.name)
            wait_for(lambda: len(server.events("reloaded")) == workers)
            load.goes_on()
        assert load.errors == []
        assert {found for found, _ in load.results} == {
            frozenset(["w1"]),
            frozenset(["w1", "w105"]),
        }

        for worker in server.workers():
            worker.kill()
        wait_for(lambda: len(server.events("worker_replaced")) == (workers if workers > 1 else 0))
        assert (members(client), members(client, "dropped")) == ({"w1", "w105"}, {"w1"})

        shutil.copytree(built, served, dirs_exist_ok=True)
        wait_for(
            lambda: [e["sets"] for e in server.events("sets_reloaded")].count(["s"]) >= workers
        )
        wait_for(lambda: members(client) == {"w2"})
        with pytest.raises(InvalidQueryError, match="no word set is named 'dropped'"):
            members(client, "dropped")
        assert len(server.events("reloaded")) == workers


def test_a_set_whose_file_is_gone_can_be_removed_while_no_version_loads(serve, tmp_path):
    build(sample(100, 4), tmp_path)
    add_set(tmp_path, "s", ["w1"])
    server = serve(tmp_path)
    shutil.rmtree(tmp_path / "sets")
    (tmp_path / "CURRENT").write_text("version-000009\n")
    wait_for(lambda: server.events("reload_failed"))
    with Client(server.address) as client:
        assert members(client) == {"w1"}
        with pytest.raises(BuildError, match="will drop it"):
            remove_set(tmp_path, "s")
        wait_for(lambda: not client.info().sets)


def test_a_set_is_warm_in_each_version_however_old_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(word_sets, "_FRESH_SECONDS", 0)
    build(sample(100, 4), tmp_path)
    add_set(tmp_path, "s", ["w1", "w2 w3"])
    reloader = Reloader("default", tmp_path, Counters(["default"], 1))
    first = reloader.served.opened
    build(sample(101, 4), tmp_path)
    reloader._load_version(reloader._served_contents())
    for index in first, reloader.served.opened:  # before any query, none would need a thread
        assert index.costs.of_matching("s", 10) < cost.SLOW
        assert index.costs.of_rankings(1, "vector", 10, {"among_set": "s"}) < cost.SLOW
    assert index.info().size == 101
    assert index.match("w2", "s") == Index.open(tmp_path).match("w2", "s")


def test_the_revision_that_joins_a_batch_follows_the_sets(serve, tmp_path):
    build(sample(20, 4), tmp_path)
    add_set(tmp_path, "s", ["w1"])
    server = serve(tmp_path, "--http-address", "127.0.0.1:0")

    def revision():
        url = f"http://{server.started['http_address']}/nearword.v1.Nearword/GetInfo"
        reply = httpx.post(url, headers={"content-type": "application/proto"}, trust_env=False)
        return reply.headers["nearword-index"].split()[-1]

    first = revision()
    add_set(tmp_path, "s", ["w2"])
    wait_for(lambda: revision() != first)
    add_set(tmp_path, "s", ["w1"])
    wait_for(lambda: revision() == first)
