import ctypes

import pytest

import assay

pytestmark = pytest.mark.skipif(len(assay.devices()) < 2, reason="there is no GPU")


def water(scale):
    positions = [[0, 0, 0.1174], [-0.757 * scale, 0, -0.4696], [0.757, 0, -0.4696]]
    return assay.Molecule([8, 1, 1], positions_angstrom=positions)


def test_cusolver_is_found_when_needed():
    gpu, cpu = (assay.Engine(xc="b3lyp", save="all", device=name).evaluate(water(1)) for name in ("cuda", "cpu"))
    assert gpu.energy == pytest.approx(-76.358159602, abs=1e-7)
    assert gpu.orbital_energies == pytest.approx(cpu.orbital_energies, abs=1e-5)
    assert gpu.initial_fock == pytest.approx(cpu.initial_fock, abs=1e-7)


def test_an_optimisation_ends_where_the_cpus_does():
    options = {"basis": "sto-3g", "grid_level": 1, "frequencies": True}
    gpu, cpu = (assay.Optimizer(device=name, **options).evaluate(water(1)) for name in ("cuda", "cpu"))
    assert gpu.steps > 1 and gpu.energy == pytest.approx(cpu.energy, abs=1e-6)
    assert gpu.frequencies == pytest.approx(cpu.frequencies, abs=5)


def test_the_callers_thread_gets_no_cuda_context():
    assay.Engine(device="cuda").evaluate(water(1))
    context = ctypes.c_void_p()
    ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
    assert context.value is None


def test_it_keeps_to_its_memory_beside_pytorch_and_gives_it_back():
    torch = pytest.importorskip("torch")
    kept = torch.ones(1000, device="cuda")
    before = torch.cuda.mem_get_info()[0]
    engine = assay.Engine(device="cuda", memory="4G")
    assert not engine.evaluate([water(1 + n / 1e4) for n in range(2000)]).status.any()
    working = torch.cuda.mem_get_info()[0]
    engine.release_memory()
    assert before - 4 * 2**30 < working < torch.cuda.mem_get_info()[0] and kept.sum() == 1000
