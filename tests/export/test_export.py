import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from known_equations import excitable
from surrogate_common.events import Progress
from surrogate_export import export_onnx, read_export, sampling, snippet, verification
from surrogate_export.calibration import with_card
from surrogate_export.checked_stepper import CheckedStepper
from surrogate_export.stage import verified_model
from surrogate_export.tracing import trace
from surrogate_export.verification import Comparison
from surrogate_fields import BadInput
from surrogate_fields.scores import tracked_quantity
from surrogate_fields.start_kinds import StartKind
from surrogate_models import evaluate, load_run, train
from surrogate_models.config import ModelConfig
from surrogate_models.stepper.stepper import Stepper
from surrogate_runtime import Engine, rollout, scoring
from surrogate_runtime.engine import sessions
from surrogate_runtime.engine.cuda_check import compare_devices
from surrogate_runtime.guard.verdicts import Reason
from toys import drifting_heat, write_dataset


def start_of(engine, simulation, frames):
    return engine.start(frames[None], constants=simulation.constants(), parameters=simulation.parameters())


def test_the_file_is_standard_whole_and_names_no_path(exported):
    run, export = exported
    assert export == read_export(run.path) and export.path == run.path.parent / "model.onnx"
    assert export.compared_steps == 100 and export.rollout_difference < 1e-3
    onnx.checker.check_model(export.path, full_check=True)
    assert sorted(path.name for path in export.path.parent.glob("[!.]*")) == ["dataset", "model.onnx", "run"]
    for private in (run.path.parent.name, "site-packages", ".py", str(Path(__file__).parents[2])):
        assert private.encode() not in export.path.read_bytes()


def test_the_engine_reproduces_evaluate(exported, tmp_path):
    run, export = exported
    steps = run.dataset()["test"][0].frames - 7
    result = rollout(export.path, run.dataset().path, tmp_path / "out.npy", after=6, steps=steps)
    assert result.failed == 0
    assert result.rmse == pytest.approx(
        evaluate(run).splits["test"].rows["surrogate"].rmse, rel=1e-3, abs=1e-6
    )


def test_the_truth_passes_every_check_at_every_frame(exported):
    run, export = exported
    engine, length = Engine(export.path, "cpu"), run.stepper.history
    for simulation in (*run.dataset()["train"], *run.dataset()["test"]):
        frames = simulation.read()
        for end in range(length, len(frames) + 1):
            assert start_of(engine, simulation, frames[max(end - 7, 0) : end]).verdicts[0].failure is None


def test_checks_are_in_physical_units(exported):
    run, export = exported
    engine, simulation = Engine(export.path, "cpu"), run.dataset()["test"][0]
    frames = simulation.read(0, 7)
    values = start_of(engine, simulation, frames).start_checks[0]
    found = {check.name: value for check, value in zip(engine.card.checks, values, strict=True)}
    before, last = frames[-2:, 0].astype(np.float64)
    wanted = {
        "tracked quantity (integral of u)": tracked_quantity(frames, run.problem)[-1],
        "minimum of u": last.min(),
        "maximum of u": last.max(),
        "standard deviation of u": last.std(),
        "increment of u": np.sqrt(np.mean((last - before) ** 2)) / last.std(),
    }
    if run.stepper.history == 1:  # a window of one frame has no increment
        wanted["increment of u"] = 0
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=1e-3)


def test_another_time_step_noise_and_a_broken_law_fail_at_once(huge):
    run, export = huge
    engine, simulation = Engine(export.path, "cpu"), run.dataset()["test"][0]
    frames = simulation.read()
    noisy = frames[:7] + 0.05 * frames.std(dtype=float) * np.random.default_rng(0).normal(
        size=frames[:7].shape
    )
    for given in (frames[:19:3], frames[6::-1], noisy):
        assert start_of(engine, simulation, given).verdicts[0].failure.reason is Reason.RESIDUAL
    leaking = frames[:3] + np.array([0, 0, 1e15])[:, None, None, None]
    assert start_of(engine, simulation, leaking).verdicts[0].failure.check == "conservation error of u"


def test_a_faint_field_on_a_large_offset_beside_a_flat_one_passes(tmp_path):
    def simulate(rng):
        faint = 1e4 + 0.01 * drifting_heat(rng)
        return np.concatenate([faint, np.full_like(faint, 3)], axis=1)

    run = train(write_dataset(tmp_path / "dataset", simulate), tmp_path / "run", steps=1)
    result = rollout(export_onnx(run).path, tmp_path / "dataset", tmp_path / "out.npy", after=6, steps=13)
    assert (result.failures, result.simulations) == ({}, 2)
    assert result.rmse <= result.persistence_rmse


def test_the_same_weights_give_the_same_bytes_without_the_test_split(huge, tmp_path, monkeypatch):
    run, export = huge
    shutil.copytree(run.path.parent, tmp_path / "moved")
    shutil.rmtree(tmp_path / "moved/dataset/data/test")
    (tmp_path / "moved/run/export.json").unlink()
    monkeypatch.setenv("OMP_NUM_THREADS", "1" if sessions.usable_threads() > 1 else "2")
    assert export_onnx(tmp_path / "moved/run").checksum == export.checksum


def test_its_own_file_is_reused_and_no_other_is_replaced(walled, huge, tmp_path):
    (run, export), events = walled, []
    assert export_onnx(run, report=events.append) == export
    assert not any(isinstance(event, Progress) for event in events)
    (tmp_path / "notes.onnx").write_text("mine")
    for other, why in (
        (huge[1].path, "made differently.*--force"),
        (tmp_path / "notes.onnx", "did not write it"),
    ):
        before = other.read_bytes()
        with pytest.raises(BadInput, match=why):
            export_onnx(run, other)
        assert other.read_bytes() == before


def test_verification_sees_padding_that_is_wrong_only_at_the_seam(huge):
    run, export = huge
    model = onnx.load(export.path)
    (taps, *_) = (x for x in model.graph.initializer if list(x.dims[1:]) == [1, 3, 3])
    centre_only = np.zeros(taps.dims, np.float32)
    centre_only[..., 1, 1] = 1
    taps.CopyFrom(onnx.numpy_helper.from_array(centre_only, taps.name))
    (scale,) = (x for x in model.graph.initializer if x.name.endswith("output_scale"))
    scale.CopyFrom(onnx.numpy_helper.from_array(np.ones(scale.dims, np.float32), scale.name))
    stepper = load_run(run.path).stepper
    stepper.learned.output_scale.fill_(1)
    comparison = Comparison(model.SerializeToString(), CheckedStepper(stepper), run.dataset()["valid"][0])
    with pytest.raises(BadInput, match="differs from torch"):
        comparison.one_step()


def test_a_large_grid_is_calibrated_and_verified_in_pieces_to_the_same_file(huge, monkeypatch):
    run, export = huge
    monkeypatch.setattr(sampling, "_batch_size", lambda engine: 1)
    monkeypatch.setattr(verification, "_BATCH_CELLS", 1)
    monkeypatch.setattr(scoring, "_BLOCK_VALUES", 1)
    model, (one_step, _, steps) = verified_model(run)
    assert model == export.path.read_bytes() and one_step < 1e-4 and steps == 100


def test_calibration_never_holds_a_whole_rollout(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLED_VALUES", 1)
    monkeypatch.setattr(scoring, "_BLOCK_VALUES", 1)
    grid = (16, 24, 32)
    dataset = write_dataset(tmp_path / "set", lambda rng: drifting_heat(rng, grid, 107), train=1, test=0)
    module = CheckedStepper(Stepper(ModelConfig(dataset.problem, 1, (None,))))
    engine = Engine(with_card(trace(module), module.card), "cpu")
    tracemalloc.start()
    errors, _ = sampling.validate(engine, dataset["valid"], StartKind(7))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(errors.error_by_step) == 100 and errors.error == errors.persistence_error > 0
    assert peak < 75 * 4 * dataset.problem.frame_values  # the engine's 33 slots, and a few frames


def test_the_snippet_runs_as_printed(exported):
    run, export = exported
    simulation = run.dataset()["valid"][0]
    frames, length = simulation.read(0, 7), run.stepper.history
    given = {
        "history": frames[None, -length:],
        "earlier": [frames[None, first : first + length] for first in range(7 - length)],
        "constants": simulation.constants()[None],
        "parameters": simulation.parameters()[None],
    }
    program = snippet(export.path).replace("range(100)", "range(5)")
    for name in given:
        program = program.replace(f"{name} = ...", "")
    exec(program, names := dict(given))
    *_, last = start_of(Engine(export.path, "cpu"), simulation, frames).frames(5)
    np.testing.assert_allclose(names["frame"], last.values, rtol=1e-5, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.skipif(sessions.missing_for_cuda() is not None, reason="needs a CUDA device")
def test_cuda_reproduces_the_cpu(exported, tmp_path):
    run, export = exported
    assert compare_devices(export.path, Engine(export.path, "cuda").card).reproduces
    cpu, cuda = (
        rollout(export.path, run.dataset().path, tmp_path / f"{device}.npy", after=6, steps=13, device=device)
        for device in ("cpu", "cuda")
    )
    assert (cuda.device, cuda.failed) == ("cuda", 0)
    assert cuda.rmse == pytest.approx(cpu.rmse, rel=1e-2, abs=1e-5)


def test_each_start_in_a_batch_takes_its_own_substeps(equation):
    run, export = equation
    mild, stiff = (excitable(np.random.default_rng(0), size)[:1].astype(np.float32) for size in (0.1, 2))
    session, zeros = (
        sessions.cpu_session(export.path.read_bytes(), 1, None),
        np.zeros(run.stepper.memory_shape, np.float32),
    )

    def step(*starts):
        return session.run(None, {"history": np.stack(starts), "memory": np.stack([zeros] * len(starts))})[0]

    assert Engine(export.path, "cpu").card.has_loop
    np.testing.assert_allclose(step(mild, stiff), np.concatenate([step(mild), step(stiff)]), atol=1e-5)
    truth = excitable(np.random.default_rng(0), 2)[1:2]
    assert np.linalg.norm(step(stiff)[0] - truth) < 0.1 * np.linalg.norm(truth - stiff)
