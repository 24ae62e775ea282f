import functools
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from nearword.errors import InputFileError
from nearword.index import Index
from nearword.index_builder import build
from nearword.index_builder.reading import download


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder that stands in for Stanford's addresses."""
    (root := tmp_path / "site").mkdir()
    server = HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=root)
    )
    threading.Thread(target=server.serve_forever).start()
    local = {
        name: (f"http://127.0.0.1:{server.server_port}/{address.rpartition('/')[2]}", member)
        for name, (address, member) in download.SETS.items()
    }
    monkeypatch.setattr(download, "SETS", local)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield root
    server.shutdown()
    server.server_close()


def publish(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_set_is_downloaded_once_and_its_member_picked(site, tmp_path):
    publish(site / "glove.6B.zip", {f"glove.6B.{n}d.txt": f"d{n} 1 2\n" for n in (50, 100)})
    build("glove.6B.100d", tmp_path / "index")
    assert Index.open(tmp_path / "index").vocabulary() == ["d100"]
    (site / "glove.6B.zip").unlink()
    build("glove.6B.50d", tmp_path / "index", force=True)
    assert Index.open(tmp_path / "index").vocabulary() == ["d50"]


def test_a_lone_member_may_have_any_name(site, tmp_path):
    publish(site / "glove.2024.wikigiga.50d.zip", {"wiki_giga_combined.txt": "a 1 2\n"})
    assert build("glove.2024.wikigiga.50d", tmp_path / "index").size == 1


def test_a_failed_download_gives_the_address(site, tmp_path):
    with pytest.raises(InputFileError, match=r"fetch http://127.*/glove\.6B\.zip by hand"):
        build("glove.6B.100d", tmp_path / "index")


def test_a_bad_download_is_not_cached(site, tmp_path):
    (site / "glove.42B.300d.zip").write_text("<html>Sign in to this network</html>")
    with pytest.raises(InputFileError, match="by hand"):
        build("glove.42B.300d", tmp_path / "index")
    publish(site / "glove.42B.300d.zip", {"glove.42B.300d.txt": "a 1 2\n"})
    assert build("glove.42B.300d", tmp_path / "index").size == 1
