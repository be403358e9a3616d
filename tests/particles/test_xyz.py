import ase.io
import numpy as np
import pytest

import hastings as hs
from hastings.particles import Configuration, LennardJones, read_xyz, write_xyz

POINTS = [[0.5, -1.0, 2.0], [1.5, 0.25, 3.0]]
ATOMS = "Ar 0.5 -1 2\nAr 1.5 0.25 3\n"
LATTICE = 'Lattice="4 0 0 0 5 0 0 0 6"'


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "a.xyz").write_bytes(text.encode(encoding))
        return tmp_path / "a.xyz"

    return save


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize("dimensions", [2, 3])
def test_ase_and_a_new_run_read_what_a_run_writes(dimensions, tmp_path):
    options = {"temperature": 1, "warmup": 20, "sweeps": 5, "walkers": 2, "seed": 1}
    run = hs.particles.sample(LennardJones(2), n=40, density=0.5, dimensions=dimensions, **options)
    run.write_xyz(tmp_path / "a.xyz")
    for atoms, last in zip(ase.io.read(tmp_path / "a.xyz", ":"), run.configurations, strict=True):
        assert np.array_equal(atoms.positions[:, :dimensions], last.positions)
        assert np.array_equal(atoms.cell.lengths()[:dimensions], last.box)
        assert atoms.pbc.sum() == dimensions
    again = hs.particles.sample(LennardJones(2), start=tmp_path / "a.xyz", **options | {"warmup": 0}, step=1e-30)
    assert again["energy"][0, 0] == pytest.approx(run["energy"][1, -1], rel=1e-12)


def test_a_file_of_ase_is_read(tmp_path):
    ase.io.write(tmp_path / "a.xyz", ase.Atoms("Ar2", POINTS, cell=[4, 5, 6], pbc=True, momenta=np.ones((2, 3))))
    found = read_xyz(tmp_path / "a.xyz")
    assert (found.positions.tolist(), found.box.tolist()) == (POINTS, [4, 5, 6])


def test_writing_loses_nothing(tmp_path):
    written = Configuration(np.random.default_rng(1).normal(size=(5, 3)) * 1e-10, np.pi * 1e-9)
    write_xyz(tmp_path / "a.xyz", written)
    found = read_xyz(tmp_path / "a.xyz")
    assert np.array_equal(found.positions, written.positions) and np.array_equal(found.box, written.box)


@pytest.mark.parametrize(
    "text",
    [
        f"2\n{LATTICE}\n{ATOMS}",
        f"\ufeff\n 2 \n  cell: 4 5 6\n{ATOMS}\n\n".replace("\n", "\r\n"),
        f"2\ncell: 4 5 6 90 90 90\n{ATOMS}".replace(" ", "\t").strip(),
        f"2\nlattice = [[4, 0, 0], [0, 5, 0], [0, 0, 6]] pbc=[T, T, T]\n{ATOMS}",
        f"2\n{LATTICE}\n18 5.0D-01 -1. +2 7 7\n18 15e-1 .25 3 7 7\n",
        f"2\n{LATTICE} Properties=id:I:1:velo:R:3:pos:R:3:species:S:1\n1 9 9 9 0.5 -1 2 Ar\n2 9 9 9 1.5 0.25 3 Ar\n",
        f"1\ncell: 9 9 9\nAr 0 0 0\n2\n{LATTICE}\n{ATOMS}",
    ],
)
def test_the_forms_in_use_are_read(text, saved):
    found = read_xyz(saved(text))
    assert (found.positions.tolist(), found.box.tolist()) == (POINTS, [4, 5, 6])


@pytest.mark.parametrize(
    "comment",
    [
        'Lattice="4,0,0,0,5,0,0,0,6"',
        'Lattice="4.0, 0, 0, 0, 5.0, 0, 0, 0, 6.0" pbc="T,T,T"',
        'Lattice="4,0,0 0,5,0 0,0,6" pbc=True',
        f"{LATTICE} pbc=T",
        f'{LATTICE} pbc="1 1 1"',
        f"note=\"once Lattice='9 0 0 0 9 0 0 0 9' pbc=F\" {LATTICE}",
        f'{LATTICE} note="once \\" Lattice=\\"9 0 0 0 9 0 0 0 9\\""',
        f"note={{old Lattice=9}} {LATTICE}",
        '"Lattice"="4 0 0 0 5 0 0 0 6"',
    ],
)
def test_the_comment_line_is_read_as_ase_reads_it(comment, saved):
    path = saved(f"2\n{comment}\n{ATOMS}")
    assert read_xyz(path).box.tolist() == ase.io.read(path).cell.lengths().tolist() == [4, 5, 6]


def test_a_file_without_a_box_takes_one_from_the_caller(saved):
    assert read_xyz(saved(f"2\n\n{ATOMS}"), density=0.25).box.tolist() == [2, 2, 2]
    assert read_xyz(saved(f"2\n\n{ATOMS}"), box=7).box.tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (f"two\n{LATTICE}\n{ATOMS}", "Line 1 should be the number of particles, and is 'two'"),
        (f"3\n{LATTICE}\n{ATOMS}", "promises 3 particles, and 2 follow"),
        (f"99999999999\n{LATTICE}\n{ATOMS}", "and 2 follow"),
        (f"1\n{LATTICE}\n{ATOMS}", "Line 4 .* count on line 1 too small"),
        (f"2\n{LATTICE}\nAr 0 0\nAr 1 1 1\n", "Line 3 should hold a species and x, y and z"),
        (f"2\n{LATTICE}\nAr 0 0 0\nAr 1,5 1 1\n", "Line 4 has '1,5'"),
        (f"2\n{LATTICE}\nAr 0 0 0\nAr nan 1 1\n", "Line 4 has 'nan'"),
        (f"2\n{LATTICE}\nAr 0 0 0\nKr 1 1 1\n", "second species"),
        (f"2\n{LATTICE} Properties=type:I:1:pos:R:3\n1 0 0 0\n2 1 1 1\n", "second species, '2' after '1'"),
        (f"2\n{LATTICE} Properties=species:S:1:pos:R:3:type:I:1\nX 0 0 0 1\nX 1 1 1 2\n", "column 'type'"),
        (f"2\ncell: 4,5 5,5 6,5\n{ATOMS}", "Line 2 has '4,5'"),
        (f"2\nnote='{LATTICE}' was=\"cell: 4 5 6\"\n{ATOMS}", "give a box or a density"),
        (f"2\n{LATTICE} pbc=F\n{ATOMS}", "not periodic"),
        (f"2\n{LATTICE} Properties=species:S:1\n{ATOMS}", "needs the form"),
        (f"2\nargon\n{ATOMS}", "give a box or a density"),
        (f'2\nLattice="4 0 0 1 5 0 0 0 6"\n{ATOMS}', "right angles"),
        (f"2\ncell: 4 -5 6\n{ATOMS}", "positive side"),
        (f'2\n{LATTICE} pbc="T F T"\n{ATOMS}', "not periodic"),
        (f'2\n{LATTICE} pbc="T T F"\n{ATOMS}', "differ in z"),
    ],
)
def test_a_malformed_file_is_an_error_that_names_the_cause(text, message, saved):
    with pytest.raises(hs.HastingsError, match=f"a.xyz.*{message}"):
        read_xyz(saved(text))


def test_a_file_that_is_absent_or_not_text_is_an_error(saved, tmp_path):
    with pytest.raises(hs.HastingsError, match="not UTF-8"):
        read_xyz(saved(f"2\n{LATTICE}\n{ATOMS}", "utf-16"))
    with pytest.raises(hs.HastingsError, match="No such file"):
        read_xyz(tmp_path / "absent.xyz")
