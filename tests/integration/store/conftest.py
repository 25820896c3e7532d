import os
from contextlib import closing

import pytest

from bosal.config.paths import Home
from bosal.store.open import open_store


@pytest.fixture(scope="session")
def database():
    """One for each worker, and a connection to it."""
    if not (server := os.environ.get("TEST_POSTGRES_URL")):
        pytest.skip("needs PostgreSQL")
    import psycopg

    name = f"test_{os.urandom(4).hex()}"
    url = f"{server.rpartition('/')[0]}/{name}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(url, autocommit=True) as connection:
            yield url, connection
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(database):
    url, connection = database
    connection.execute("DROP SCHEMA IF EXISTS bosal CASCADE")
    return url


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    setting = request.getfixturevalue("postgres_url") if request.param == "postgres" else request.param
    with closing(open_store(Home.at(tmp_path), setting)) as opened:
        yield opened
