"""The saved format. The runs in ``format_1`` were saved by release 0.1.0, and every later one must open them whole."""

import io
import json
import math
import shutil
import zlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from saving import contents, small, unconverged

import hastings as hs
from hastings.results.facts import Facts, Parameter
from hastings.store import DamagedError, files, manifest, plain

pytestmark = unconverged
SAVED = Path(__file__).parent / "format_1"


def line(x, y):
    return -0.5 * np.sum((x - y) ** 2), x[0] + x[1], 2 * x


def line_run(path, draws):
    move = hs.moves.Tempering(hs.proposals.Gaussian(), betas=[1, 0.5])
    options = {"names": ["a", "β"], "move": move, "walkers": 8, "warmup": 40, "thin": 2, "seed": 7, "compile": False}
    return hs.sample(line, [0.0, 0.0], (np.array([1.0, -2.0]),), draws=draws, path=path, **options)


def two_bananas(x):
    return -0.5 * (abs(x[0]) - 6) ** 2 - 2 * (x[1] - (abs(x[0]) - 6) ** 2) ** 2


def modes_run(path, draws):
    return hs.sample(two_bananas, [6.0, 0.0], walkers=4, draws=draws, seed=7, compile=False, path=path)


def test_the_saved_run_with_blobs_and_a_ladder_opens_whole():
    run = hs.load(SAVED / "line")
    assert (run.names, run.seed, run.facts.thin, run.facts.warmup, run.draws.shape) == (
        ["a", "β"],
        7,
        2,
        40,
        (8, 12, 2),
    )
    assert f"{zlib.crc32(run.draws.astype('<f8').tobytes()):08x}" == "0066c50d"
    np.testing.assert_allclose(run.log_density, -0.5 * ((run.draws - [1, -2]) ** 2).sum(axis=-1))
    np.testing.assert_array_equal(run.blobs[0], run.draws.sum(axis=-1))
    np.testing.assert_array_equal(run.blobs[1], 2 * run.draws)
    assert (run.ladder.betas, run.parts[0].proposed, run.evaluations) == ((1, 0.5), 192, 5033)
    assert run.summary()["β"].mean == pytest.approx(run["β"].mean())


@pytest.mark.parametrize(("name", "resume"), [("line", line_run), ("modes", modes_run)])
def test_a_run_of_an_earlier_sampler_is_not_resumed_and_stays_as_it_is(tmp_path, name, resume):
    path = shutil.copytree(SAVED / name, tmp_path / name)
    with pytest.raises(hs.HastingsError, match="saved by hastings 0.1.0"):
        resume(path, 600)
    assert contents(path).items() >= contents(SAVED / name).items()


def test_the_saved_runs_of_labels_modes_and_particles_open_whole():
    labels, modes, fluid = (hs.load(SAVED / name) for name in ("labels", "modes", "fluid"))
    assert labels.facts.parameters[0].labels == ("sun", ("rain", 2), Fraction(1, 3))
    assert labels.draws[0].tolist() == ["sun", "sun", "sun", "sun", "sun", "sun"]
    assert sorted(round(mode.location[0]) for mode in modes.modes) == [-6, 6]
    assert modes.draws.shape == (4, 20, 2) and modes.draws.sum() == pytest.approx(176.40171751882855, rel=1e-12)
    assert (fluid.temperature, fluid.configurations[0].positions.shape) == (2.0, (32, 3))
    assert fluid["energy"].sum() == pytest.approx(-45.8305908340944, rel=1e-12)
    assert fluid.radial_distribution.g.sum() == pytest.approx(71.0411276938075, rel=1e-12)


def test_numpy_and_json_alone_read_a_run(tmp_path, many_commits):
    run = small(path=tmp_path)
    saved = json.loads((tmp_path / "hastings.json").read_text(), parse_constant=pytest.fail)
    table = np.concatenate([np.load(tmp_path / each["file"], allow_pickle=False) for each in saved["segments"]], axis=1)
    np.testing.assert_array_equal(table[:2].T, run.draws)
    np.testing.assert_array_equal(table[2].T, run.log_density)


def test_odd_labels_and_numbers_survive_strict_json():
    labels = ("a\n\ud800", 1, 2.5, -math.inf, None, True, (1, ("b", 2)), Fraction(1, 3), 1j, b"x", frozenset({1, 2}))
    facts = Facts((Parameter("x", "label", labels),), 2**70, False, extras={"law": {"x": [1.0]}, "box": np.ones(3)})
    encoded, arrays = plain.encode_facts(facts)
    back = plain.decode_facts(json.loads(json.dumps(encoded | {"added later": 1}, allow_nan=False)), arrays)
    assert back.extras.pop("box") is facts.extras.pop("box")
    assert back == facts
    assert list(map(type, back.parameters[0].labels)) == list(map(type, labels))


def test_a_newer_format_is_a_clear_error(tmp_path):
    (tmp_path / "hastings.json").write_text('{"format": 3}')
    for call in (hs.load, lambda path: small(path=path)):
        with pytest.raises(hs.HastingsError, match="format 3.*newer release"):
            call(tmp_path)
    assert list(contents(tmp_path)) == ["hastings.json"]


@pytest.mark.parametrize("path", ["", 3, "nowhere"])
def test_what_is_no_saved_run_is_a_clear_error(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hs.HastingsError, match="folder"):
        hs.load(path)
    assert not contents(tmp_path)


def test_a_pickled_array_is_refused_even_with_a_right_checksum(tmp_path):
    small(path=tmp_path)
    saved, name = manifest.read(tmp_path), "extras-00000000-000001.npz"
    np.savez(buffer := io.BytesIO(), box=np.array([{}], object))
    (tmp_path / name).write_bytes(data := buffer.getvalue())
    manifest.write(tmp_path, replace(saved, extras=(files.Entry(name, len(data), files.checksum(data)),)))
    with pytest.raises(DamagedError, match="more than plain arrays"):
        hs.load(tmp_path)


@pytest.mark.parametrize("claim", [{"file": "../other.npy"}, {"draws": 10**12}, {"draws": -1}, {"offset": "x"}])
def test_a_manifest_that_cannot_be_true_is_refused(tmp_path, claim):
    small(path=tmp_path)
    saved = manifest.read(tmp_path)
    manifest.write(tmp_path, replace(saved, segments=(vars(saved.segments[0]) | claim,)))
    with pytest.raises(DamagedError, match="hastings.json"):
        hs.load(tmp_path)


def test_a_run_with_no_draws_yet_prints_and_reports(tmp_path):
    with pytest.raises(ZeroDivisionError):
        small(lambda x: 1 / float(x[0] != 1), [[0.0], [1.0]], walkers=2, path=tmp_path / "run")
    run = hs.load(tmp_path / "run")
    assert "interrupted" in repr(run) and not run.converged
    assert "no draws" in run.report(tmp_path / "report.html").read_text(encoding="utf-8")
