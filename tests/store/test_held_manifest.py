"""On Windows a file that one process has open cannot be replaced by another, nor opened while it is replaced."""

import errno
import itertools
import os
from pathlib import Path

import pytest
from saving import assert_same, small, unconverged

import hastings as hs
from hastings.store import files, manifest

pytestmark = unconverged


def refusing(function, refusals):
    def held(*paths):
        if Path(paths[-1]).name == manifest.NAME and next(refusals):
            raise PermissionError(errno.EACCES, "Access is denied")
        return function(*paths)

    return held


def test_the_run_and_its_reader_wait_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "replace", refusing(os.replace, itertools.cycle([True, True, False])))
    monkeypatch.setattr(Path, "read_bytes", refusing(Path.read_bytes, itertools.cycle([True, False])))
    assert_same(small(path=tmp_path), small())
    assert_same(hs.load(tmp_path), small())


def test_a_manifest_that_is_never_released_loses_no_saved_draw(tmp_path, monkeypatch):
    first = small(path=tmp_path, draws=50)
    monkeypatch.setattr(manifest, "WRITER_PATIENCE", 0.03)
    monkeypatch.setattr(os, "replace", refusing(os.replace, itertools.repeat(True)))
    with pytest.raises(files.SaveError, match="Access is denied"):
        small(path=tmp_path)
    assert_same(hs.load(tmp_path), first)
