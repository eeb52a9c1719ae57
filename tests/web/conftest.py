import sqlite3
from contextlib import closing

import pytest

from support.live_playground import save_runs, start_playground


@pytest.fixture(scope="package")
def runs_directory(tmp_path_factory):
    return save_runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="package")
def shared_client(tmp_path_factory, runs_directory):
    with start_playground(tmp_path_factory.mktemp("library"), runs_directory=runs_directory) as client:
        yield client


@pytest.fixture
def client(shared_client):
    """The shared server's client, with an empty library."""
    with closing(sqlite3.connect(shared_client.library.path, autocommit=True)) as database:
        database.execute("DELETE FROM games")
    return shared_client
