"""Transactions that share a connection are still separate ones."""

import pytest

import doorsight as api


def test_a_kept_connection_takes_back_a_failed_change_sees_others_and_leaves_one_file(site):
    store = site.store
    with store.kept_open():
        with pytest.raises(ZeroDivisionError), store.writing():
            store.execute("UPDATE people SET suspended = 1")
            raise ZeroDivisionError
        api.SiteAccess(site.bundle).suspend("Ada")
        assert store.column("SELECT name FROM people WHERE suspended") == ["Ada"]
    assert [file.name for file in site.folder.glob("site.sqlite*")] == ["site.sqlite"]
