import json

import numpy as np
import onnx
import onnxruntime
import pytest
from surrogate_fields import BadInput
from surrogate_runtime import CheckFailed, Engine, Failure, Reason
from surrogate_runtime.card import Check, Validation
from surrogate_runtime.engine import sessions
from surrogate_runtime.engine.cuda_check import SQUARE, compare_devices, cuda_obstacle
from surrogate_runtime.guard.verdicts import UNSKILLED, not_finite

NO_GPU = sessions.missing_for_cuda() is not None


@pytest.fixture
def pretend_cuda(monkeypatch):
    """The CUDA code path, with its whole-batch session and its copies, on the CPU's memory."""
    make = onnxruntime.OrtValue.ortvalue_from_numpy
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", lambda values, *_: make(values))
    for name in ("bind_input", "bind_output"):
        real = getattr(onnxruntime.IOBinding, name)

        def on_cpu(self, tensor, device, *rest, bind=real):
            bind(self, tensor, "cpu", *rest)

        monkeypatch.setattr(onnxruntime.IOBinding, name, on_cpu)
    monkeypatch.setattr(sessions, "missing_for_cuda", lambda: None)
    monkeypatch.setattr(
        sessions, "cuda_session", lambda model, batch, _: sessions.cpu_session(model, 1, batch)
    )


@pytest.fixture(params=["cpu", "pretend", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and NO_GPU:
        pytest.skip("needs a CUDA device")
    if request.param == "pretend":
        request.getfixturevalue("pretend_cuda")
    return "cpu" if request.param == "cpu" else "cuda"


def corners(frames):
    return [frame.values[:, 0, 0, 0].tolist() for frame in frames]


def test_a_second_rollout_begins_where_the_first_did(counter, counting, device):
    engine = Engine(counter(), device)
    assert engine.device == device
    for _ in range(2):
        assert corners(engine.frames(counting([-2]), 5)) == [[1], [2], [3], [4], [5]]


@pytest.mark.parametrize("threads", [1, 2])
def test_frames_outlive_the_ring_and_two_rollouts_do_not_share_one(counter, counting, device, threads):
    engine = Engine(counter(), device, threads)
    pairs = zip(*(engine.frames(counting([n, 10, 20]), 150, every=7) for n in (0, 5)), strict=True)
    first, second = zip(*pairs, strict=True)
    assert [frame.step for frame in first] == list(range(7, 151, 7))
    assert corners(first) == [[2 + n, 12 + n, 22 + n] for n in range(7, 151, 7)]
    assert corners(second)[-1] == [154, 159, 169]
    assert first[-1].checks.tolist() == [[149, 1], [159, 1], [169, 1]]


def test_a_failure_is_named_and_spares_the_rest_of_its_batch(counter, counting, device):
    frames = []
    with pytest.raises(
        CheckFailed, match=r"Simulation 1 failed at step 19: the mean of u is 61, above .* 60\."
    ):
        frames.extend(Engine(counter(limit=60), device).frames(counting([0, 40]), 30))
    values = np.array(corners(frames))
    assert values[:, 0].tolist() == list(range(3, 33))
    assert values[:18, 1].tolist() == list(range(43, 61))
    assert np.isnan(values[18:, 1]).all()


@pytest.mark.parametrize("bad_step", [1, 2, 3, 4, 8, 63, 64])
def test_the_last_good_frame_is_kept_wherever_in_a_block_the_failure_falls(counter, counting, bad_step):
    rollout = Engine(counter(limit=bad_step + 1.5), "cpu").start(counting())
    assert len(list(rollout.frames(64))) == bad_step - 1
    assert rollout.verdicts[0].failure.step == bad_step
    np.testing.assert_equal(rollout.last[0, 0, 0, 0], bad_step + 1 if bad_step > 1 else np.nan)


def test_memory_is_primed_on_earlier_frames_and_a_correction_belongs_to_the_frame_it_made(
    counter, counting, device
):
    engine = Engine(counter(memory=True, misfit_limits=()), device)
    for _ in range(2):
        rollout = engine.start(counting(frames=5))  # three earlier windows, so it adds 3, 4, 5, ...
        assert corners(rollout.frames(30))[:3] == [[7], [11], [16]]
        assert rollout.verdicts[0].failure == Failure(19, "correction of u", 21, 20)


def test_given_frames_that_follow_other_dynamics_fail_though_the_rollout_would_pass(counter, counting):
    engine, twice_as_fast = Engine(counter(), "cpu"), 2 * counting()
    failure = engine.start(twice_as_fast).verdicts[0].failure
    assert (failure.step, failure.reason, failure.value) == (0, Reason.RESIDUAL, pytest.approx(0.5))
    untested = engine.start(twice_as_fast[:, 1:]).verdicts[0]
    assert (untested.failure, untested.residual) == (None, None)


def test_faint_noise_is_a_notice_and_a_smooth_error_of_its_size_is_a_failure(counter, counting):
    given = counting([0, 0]) + 40 * np.sin(np.arange(24) * np.pi / 12, dtype=np.float32)
    given[0, -1] += 0.3 * np.random.default_rng(0).normal(size=(16, 24))
    given[1, -1] += 0.3
    noisy, biased = Engine(counter(), "cpu").start(given).verdicts
    assert (noisy.failure, [notice.check for notice in noisy.notices]) == (
        None,
        ["one-step residual due to noise"],
    )
    assert biased.failure.reason is Reason.RESIDUAL


def test_frames_that_change_slowly_are_allowed_a_larger_residual_with_a_notice(counter, counting):
    engine = Engine(counter(misfit_limits=(5.0,), brisk_misfit_limits=(0.1,), brisk_pace=0.2), "cpu")
    wave = np.sin(np.arange(24) * np.pi / 12)
    brisk, slow = engine.start(np.concatenate([2 * counting() + size * wave for size in (4, 40)])).verdicts
    assert (brisk.failure.reason, brisk.failure.limit) == (Reason.RESIDUAL, 0.1)
    assert (slow.failure, [notice.check for notice in slow.notices]) == (
        None,
        ["one-step residual of frames that change slowly"],
    )


def test_an_unusual_start_is_a_notice_that_moves_the_limits_unless_strict(counter, counting):
    engine, notice = Engine(counter(limit=60), "cpu"), Failure(0, "mean of u", 102, 50)
    rollout = engine.start(counting([0, 100]))
    assert [verdict.notices for verdict in rollout.verdicts] == [[], [notice]]
    assert rollout.high[:, 0].tolist() == [60, 60 + 2 * 52]
    assert [v.failure for v in engine.start(counting([0, 100]), strict=True).verdicts] == [None, notice]


def test_a_start_beyond_the_sizes_seen_keeps_their_headroom(counter, counting):
    seen_from_3_to_10 = Check("size", "u", "size", limits=(1.0, 20.0), usual=(2.0, 15.0))
    engine = Engine(counter(checks=(seen_from_3_to_10, Check("other", "u", "fixed"))), "cpu")
    rollout = engine.start(counting([4, 38, -1.7]))
    np.testing.assert_allclose(rollout.high[:, 0], [20, 80, 20])
    np.testing.assert_allclose(rollout.low[:, 0], [1, 1, 0.1], rtol=1e-5)


def test_a_memory_that_is_not_primed_as_in_validation_is_a_notice(counter, counting):
    engine = Engine(counter(memory=True, misfit_limits=(9.0, 9.0)), "cpu")
    short, enough = (engine.start(counting(frames=n)).verdicts[0].notices for n in (3, 4))
    assert ([(notice.value, notice.limit) for notice in short], enough) == ([(3, 4)], [])


def test_a_model_that_lost_to_persistence_says_so(counter, counting):
    engine = Engine(counter(validation=Validation(2, (0.6,), (0.6,), 0.5)), "cpu")
    assert engine.start(counting()).verdicts[0].notices == [UNSKILLED]


def test_constants_and_parameters_reach_each_simulation_and_are_held_to_their_range(
    counter, counting, device
):
    engine = Engine(counter(rate=True), device)
    given, constants = counting([0, 0], frames=2), np.full((1, 16, 24), 0.5)
    rollout = engine.start(given, constants=constants, parameters=[[1], [4]])
    assert corners(rollout.frames(2)) == [[2.5, 5.5], [4, 10]]
    assert [verdict.notices for verdict in rollout.verdicts] == [[], [Failure(0, "parameter p", 4, 3)]]
    with pytest.raises(BadInput, match=r"needs parameters \(p\), and none were given"):
        engine.start(given, constants=constants)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_pass_no_check(counter, counting, value):
    given = counting([0, 0])
    given[1, 1, 0, 3, 3] = value
    rollout = Engine(counter(), "cpu").start(given)
    assert [verdict.failure for verdict in rollout.verdicts] == [None, not_finite(0)]


def test_files_that_are_not_ours_are_refused_by_name(counter, tmp_path):
    model = onnx.load(counter())
    (tmp_path / "cut.onnx").write_bytes(model.SerializeToString()[:200])
    onnx.helper.set_model_props(model, {"surrogate": json.dumps({"format_version": 3})})
    onnx.save(model, tmp_path / "newer.onnx")
    (tmp_path / "foreign.onnx").write_bytes(SQUARE)
    causes = {"cut": "is not an ONNX file", "newer": "has format version 3", "foreign": ".* not a surrogate"}
    for name, cause in (causes | {"absent": "does not exist"}).items():
        with pytest.raises(BadInput, match=f"{name}.onnx {cause}"):
            Engine(tmp_path / f"{name}.onnx")


@pytest.mark.skipif(not NO_GPU, reason="needs a machine without a GPU")
@pytest.mark.parametrize("driver_claims_a_gpu", [False, True])
def test_cuda_never_runs_on_the_cpu(counter, monkeypatch, driver_claims_a_gpu):
    if driver_claims_a_gpu:
        monkeypatch.setattr(sessions, "missing_for_cuda", lambda: None)
    with pytest.raises(BadInput, match=r"CUDA cannot be used: .* Or use --device cpu"):
        Engine(counter(), "cuda")
    engine = Engine(counter(), "auto")
    assert engine.device == "cpu" and engine.why_cpu
    assert cuda_obstacle()


def test_the_cuda_probe_is_a_convolution_that_squares():
    assert onnx.load_from_string(SQUARE).graph.node[0].op_type == "Conv"
    assert sessions.cpu_session(SQUARE, 1).run(None, {"x": np.full((1, 1, 1, 1), 3, "f")})[0].item() == 9


@pytest.mark.parametrize("grid", [(20,), (16, 24), (16, 18, 20)])
def test_devices_are_compared(counter, pretend_cuda, monkeypatch, grid):
    with_inputs = counter(grid=grid, rate=True, name="rate.onnx")
    assert compare_devices(with_inputs, Engine(with_inputs, "cpu").card).steps == 100
    path = counter(grid=grid)
    card = Engine(path, "cpu").card
    assert compare_devices(path, card).reproduces
    wrong = onnx.load(path)
    wrong.graph.initializer[0].float_data[0] = 1.01
    monkeypatch.setattr(
        sessions, "cuda_session", lambda _, n, graphs: sessions.cpu_session(wrong.SerializeToString(), 1, n)
    )
    found = compare_devices(path, card)
    assert (found.reproduces, found.steps, found.difference) == (False, 1, pytest.approx(0.01, rel=1e-3))
