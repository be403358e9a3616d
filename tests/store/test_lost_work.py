"""Kills, damage, full disks and other writers."""

import contextlib
import errno
import itertools
import multiprocessing
import os
import random
import re
import shutil
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from saving import assert_prefix, assert_same, contents, normal, small, unconverged

import hastings as hs
from hastings.execution import runner
from hastings.store import DamagedError, files, manifest, record, segments, writer

pytestmark = [unconverged, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]
FORK = multiprocessing.get_context("fork")
SHORT = {"warmup": 4, "move": hs.proposals.Gaussian(1.0), "draws": 80, "search": False}


@contextlib.contextmanager
def at_each_change(action):
    """Call ``action`` before every sync, rename and removal, and half-way through every file."""

    def after_action(function):
        return lambda *args, **kwargs: (action(), function(*args, **kwargs))[1]

    def write(file, pieces, whole=files.write):
        data = b"".join(pieces)
        file.write_bytes(data[: len(data) // 2])
        action()
        return whole(file, [data])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write", write)
        patch.setattr(os, "fsync", lambda _: action())
        patch.setattr(os, "replace", after_action(os.replace))
        patch.setattr(Path, "unlink", after_action(Path.unlink))
        yield


def assert_no_strays(folder):
    assert set(os.listdir(folder)) == manifest.read(folder).names | {"hastings.json", "hastings.lock"}


def test_a_kill_at_any_write_sync_or_rename_loses_only_the_commit_in_hand(tmp_path, many_commits, monkeypatch):
    """A copy of the folder at that moment is what a kill leaves. The run is long enough for files to be merged."""
    whole, copies, kept = small(**SHORT), [], []
    with at_each_change(lambda: copies.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(copies))))):
        small(path=tmp_path / "run", **SHORT | {"draws": 100})
    assert len(manifest.read(tmp_path / "run").segments) < 10
    monkeypatch.undo()
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for copy in copies:
        if (copy / "hastings.json").exists():
            kept.append((last := hs.load(copy)).record.shape[0])
            assert_prefix(*sorted((last, whole), key=lambda run: run.record.shape[0]))
        np.testing.assert_array_equal(small(path=copy, **SHORT).draws, whole.draws)
        assert_no_strays(copy)
    assert kept == sorted(kept) and set(kept) >= set(range(0, 61, 10))


def dawdling(x):
    time.sleep(1e-4)
    return normal(x)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def saved(folder):
    return manifest.read(folder) if (folder / "hastings.json").exists() else None


def test_real_kills_in_warm_up_and_in_sampling_resume_bit_for_bit(tmp_path, many_commits):
    options, clock = {"move": None, "warmup": None, "walkers": 32, "draws": 150}, random.Random(1)
    whole = small(**options)
    for commit, draws in ((3, 0), (15, 0), (30, 0), (0, 1), (0, 50)):
        child = FORK.Process(target=small, args=(dawdling,), kwargs=options | {"path": tmp_path})
        child.start()
        wait_for(lambda: (now := saved(tmp_path)) and now.commit > commit and now.draws >= draws)  # noqa: B023
        time.sleep(clock.uniform(0, 0.02))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert not hs.load(tmp_path).converged
        assert_prefix(hs.load(tmp_path), whole)
    resumed = small(dawdling, path=tmp_path, **options)
    assert_same(resumed, whole)
    assert resumed.evaluations == whole.evaluations


def test_a_killed_writer_s_forked_workers_do_not_hold_its_lock(tmp_path):
    def write():
        os.setpgid(0, 0)
        small(dawdling, path=tmp_path, executor=ProcessPoolExecutor(1, FORK), draws=10**6)

    (child := FORK.Process(target=write)).start()
    try:
        wait_for(lambda: (now := saved(tmp_path)) and now.draws)
        with pytest.raises(hs.HastingsError, match="Another writer"):
            small(dawdling, path=tmp_path)
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert_same(small(dawdling, path=tmp_path, draws=(draws := saved(tmp_path).draws + 5)), small(draws=draws))
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.join()


def test_a_second_writer_in_the_same_process_is_refused(tmp_path):
    small(path=tmp_path)
    before = contents(tmp_path)
    with contextlib.closing(writer.DiskSink(tmp_path)), pytest.raises(hs.HastingsError, match="Another writer"):
        small(path=tmp_path / ".." / tmp_path.name, draws=200)
    assert contents(tmp_path) == before
    small(path=tmp_path, draws=200)


def damages(data):
    yield from (data[:cut] for cut in (0, len(data) // 2, len(data) - 1))
    for place in {*range(0, len(data), len(data) // 24), len(data) - 1}:
        yield data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


@pytest.mark.parametrize("in_memory", [0, record.IN_MEMORY], ids=["read on demand", "read at once"])
def test_damage_to_any_file_is_named(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(record, "IN_MEMORY", in_memory)
    small(path=tmp_path, draws=50)
    small(path=tmp_path)
    for name in manifest.read(tmp_path).names | {"hastings.json"}:
        sound = (tmp_path / name).read_bytes()
        for data in damages(sound):
            (tmp_path / name).write_bytes(data)
            with pytest.raises(DamagedError, match=name):
                hs.load(tmp_path).record.columns(0, 3)
            before = contents(tmp_path)
            with pytest.raises(DamagedError, match=name):
                small(path=tmp_path, draws=200)
            assert contents(tmp_path) == before
        (tmp_path / name).unlink()
        for call in (hs.load, lambda path: small(path=path)):
            with pytest.raises(hs.HastingsError, match=name):
                call(tmp_path)
        (tmp_path / name).write_bytes(sound)


def test_a_sound_file_in_the_wrong_place_is_damage_and_the_draws_before_it_are_salvaged(tmp_path, many_commits):
    whole = small(path=tmp_path, draws=40)
    first, _, third, _ = manifest.read(tmp_path).segments
    shutil.copy(tmp_path / first.file, tmp_path / third.file)
    with pytest.raises(DamagedError, match=f"{third.file}.*salvage=True"):
        hs.load(tmp_path)
    run = hs.load(tmp_path, salvage=True)
    assert run.notes == [f"{third.file} is damaged, so these are the first 20 of 40 draws."]
    np.testing.assert_array_equal(run.draws, whole.draws[:, :20])


def test_a_disk_that_fills_at_any_write_leaves_the_last_commit(tmp_path, many_commits, monkeypatch):
    options = SHORT | {"draws": 20, "thin": 2}
    whole, steps = small(**options), set()
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for k in itertools.count():
        changes, folder = itertools.count(), tmp_path / str(k)

        def fill(k=k, changes=changes):
            if next(changes) == k:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        try:
            with at_each_change(fill):
                small(path=folder, **options)
            if next(changes) <= k:
                break
            continue  # it was a removal that failed, which does no harm
        except OSError as error:
            assert error.errno == errno.ENOSPC and str(folder) in str(error)
            said = re.search(r"last saved step is (\d+)", str(error))
        if saved(folder):
            assert_prefix(last := hs.load(folder), whole)
            assert (int(said[1]) if said else 0) == 2 * last.record.shape[0]
            steps.add(last.record.shape[0])
        with monkeypatch.context() as patch:
            patch.setattr(writer, "INTERVAL", 60)
            assert_same(small(path=folder, **options), whole)
    assert steps == {0, 5, 10, 15, 20}


def test_a_reader_survives_a_writer_that_merges_its_files(tmp_path, many_commits, monkeypatch):
    monkeypatch.setattr(record, "IN_MEMORY", 0)
    whole = small(draws=1500)
    small(path=tmp_path, draws=30)
    early, lengths = hs.load(tmp_path), set()
    (thread := threading.Thread(target=small, kwargs={"path": tmp_path, "draws": 1500})).start()
    while thread.is_alive():
        assert_prefix(run := hs.load(tmp_path), whole)
        lengths.add(run.record.shape[0])
    assert len(lengths) > 3
    assert len(manifest.read(tmp_path).segments) < 20
    np.testing.assert_array_equal(early.draws, whole.draws[:, :30])


def test_a_reader_notices_another_run_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "IN_MEMORY", 0)
    run = small(path=tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    small(path=tmp_path / "run", seed=2)
    with pytest.raises(hs.HastingsError, match="no longer holds"):
        run["x[0]"]


def test_a_small_run_outlives_its_folder(tmp_path):
    runs = small(path=tmp_path / "run"), hs.load(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    for run in runs:
        assert_same(run, small())


def test_other_files_in_the_folder_are_left_alone(tmp_path, many_commits):
    theirs = {name: name.encode() for name in ("draws.npy", "draws-1.npy", "state-old.npz", "run.json", "notes.txt")}
    for name, data in theirs.items():
        (tmp_path / name).write_bytes(data)
    small(path=tmp_path)
    small(path=tmp_path, draws=110)
    assert theirs.items() <= contents(tmp_path).items()
    with pytest.raises(hs.HastingsError, match="is a file"):
        small(path=tmp_path / "notes.txt")


@pytest.mark.parametrize("in_memory", [0, record.IN_MEMORY], ids=["two buffers", "one piece"])
def test_draws_beyond_the_buffer_are_written_as_they_come(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(record, "IN_MEMORY", in_memory)
    monkeypatch.setattr(files, "LARGEST", 1000)
    monkeypatch.setattr(writer, "BULKY", 0)
    assert_same(small(path=tmp_path, thin=3), small(thin=3))
    assert max(segment.draws for segment in manifest.read(tmp_path).segments) == 11


def test_a_write_that_fails_while_sampling_goes_on_leaves_no_gap(tmp_path, many_commits, monkeypatch):
    writes = itertools.count()

    def write(*args, real=segments.write):
        if next(writes) == 3:
            raise MemoryError
        return real(*args)

    monkeypatch.setattr(writer, "BULKY", 0)
    monkeypatch.setattr(segments, "write", write)
    with pytest.raises(MemoryError):
        small(path=tmp_path)
    assert hs.load(tmp_path).draws.shape[1] == 30
    assert_same(small(path=tmp_path), small())


def test_an_exception_just_after_a_commit_does_not_save_its_draws_twice(tmp_path, many_commits, monkeypatch):
    def sync_names(folder):
        if (now := saved(folder)) and now.draws == 30:
            monkeypatch.undo()
            raise SystemExit

    monkeypatch.setattr(files, "sync_names", sync_names)
    with pytest.raises(SystemExit):
        small(path=tmp_path)
    assert_same(small(path=tmp_path), small())


@pytest.mark.parametrize("step", [0.04, 0.3, 0.6, 5.0])
def test_a_commit_lands_each_second_or_after_each_slower_step(tmp_path, monkeypatch, step):
    """The function moves the clock. A first step that follows single calls takes longer than the writer expects."""
    clock, landed = [0.0], []

    def log_density(x):
        clock[0] += step / 4
        return normal(x)

    def write(*args, real=manifest.write):
        landed.append(clock[0])
        real(*args)

    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(runner, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(manifest, "write", write)
    small(log_density, path=tmp_path, **SHORT | {"draws": 50, "search": True})
    gaps = np.sort(np.diff(landed))
    assert 0.25 < gaps[-2] <= max(1, step) + 1e-9 and gaps[-1] <= 1 + step


def test_a_week_of_commits_leaves_few_files_and_rewrites_little():
    entries, written, commits, size = [], 0, 7 * 86_400 // 10, 2_500
    for _ in range(commits):
        kept = files.kept_apart(entries, size)
        entries[kept:] = [files.Entry("draws-00000000-000001.npy", size + sum(e.size for e in entries[kept:]), "")]
        written += entries[-1].size
    assert len(entries) < 50
    assert written < 6 * commits * size
