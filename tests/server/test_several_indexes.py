import json

import grpc
import pytest
from grpc_status import rpc_status

from nearword.client import Client
from nearword.errors import UnknownIndexError, UnknownWordError
from nearword.index_builder import build, rollback
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.oracle import sample
from tests.helpers.processes import Load, run, wait_for


@pytest.fixture
def folders(tmp_path):
    build(sample(200, 8), tmp_path / "first")
    build((["кот", "пёс", "дом"], sample(3, 4)[1]), tmp_path / "second")
    return tmp_path / "first", tmp_path / "second"


@pytest.fixture
def both(serve, folders):
    options = "--workers", 2, "--metrics-address", "127.0.0.1:0"
    return serve(f"en={folders[0]}", *options, f"ru={folders[1]}")


def test_callers_choose_by_name(both):
    with Client(both.address) as default, both.channel() as channel:
        russian, stub = default.with_index("ru"), NearwordStub(channel)
        assert {name: info.size for name, info in default.indexes().items()} == {"en": 200, "ru": 3}
        assert (default.contains("кот"), russian.contains("кот")) == (False, True)
        with pytest.raises(UnknownWordError):
            russian.neighbours("w1")
        with pytest.raises(UnknownIndexError, match="'fr'; the server has 'en', 'ru'"):
            default.with_index("fr").neighbours("w1")
        found = stub.FindNeighbours(pb.FindNeighboursRequest(word="кот", index="ru"), timeout=10)
        assert (found.index, len(found.words)) == ("ru", 2)
        with pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION") as caught:
            stub.GetInfo(pb.GetInfoRequest(index="fr"), timeout=10)
    details = pb.Error.FromString(rpc_status.from_call(caught.value).details[0].value)
    assert details.index_names == ["en", "ru"]
    done = run("info", "--server", both.address, "--name", "ru", "--json")
    assert json.loads(done.stdout)["size"] == 3
    assert both.metric("nearword_unknown_words_total", index="ru") == 1
    assert both.metric("nearword_calls_total", index="en", method="CheckWord") == 1


def test_each_reloads_fails_and_rolls_back_by_itself(both, folders):
    def version(name):
        return both.metric("nearword_index_version", index=name)

    with Client(both.address, index="ru") as client, Load(lambda: client.info().version) as load:
        build(sample(210, 8), folders[0])
        wait_for(lambda: version("en") == 2)
        rollback(folders[0])
        wait_for(lambda: version("en") == 1)
        (folders[0] / "CURRENT").write_text("?")
        assert wait_for(lambda: both.events("reload_failed"))[0]["name"] == "en"
        assert (load.errors, set(load.results)) == ([], {1})
        build((["кот", "пёс", "лес"], sample(3, 4)[1]), folders[1], force=True)
        wait_for(lambda: version("ru") == 2)


def test_the_environment_gives_the_list(serve, folders):
    env = {"NEARWORD_INDEX": f"a={folders[0]}, {folders[1]}", "NEARWORD_ADDRESS": "127.0.0.1:0"}
    with Client(serve(None, env=env).address) as client:
        assert list(client.indexes()) == ["a", "second"]


def test_a_name_is_used_once(folders):
    assert "two indexes are named 'a'" in run("serve", *(f"a={f}" for f in folders)).stderr
