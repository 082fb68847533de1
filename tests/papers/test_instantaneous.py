import numpy as np
import pytest

from edge_bss import EdgeBssError, separate_instantaneous, separation_error_db
from edge_bss.instantaneous import DivergenceError
from tools.papers import equations
from tools.papers.joho_experiments import TABLE_1, figure_8, laplace_sources, mixing_matrix, non_blind, table_1


def mixture(sensors, sources, samples=8000, seed=0):
    """Two runs. With the sizes of the paper's experiments, these share their compiled kernels."""
    rng = np.random.default_rng(seed)
    mixing, signals = mixing_matrix(rng, sensors, sources, condition=5), laplace_sources(rng, 2, samples, sources)
    return signals @ mixing.T, signals, mixing


def final_error_db(result, mixing):
    return separation_error_db(result.transfer(mixing))[:, -50:].mean()


def test_table_1_step_sizes_settle_at_the_published_errors():
    for mu, learning in table_1(runs=32).items():
        assert learning.final_db == pytest.approx(TABLE_1[mu], abs=0.5)


def test_figure_8_curves_settle_at_minus_20_db():
    for name, learning in figure_8(runs=32, samples=24_000).items():
        assert learning.final_db == pytest.approx(-20, abs=1), name


def test_figure_8_known_sources_speed_up_convergence():
    # A few slow runs sway A5's mean by more than its margin, so this takes more than the paper's 30.
    five, a4, a5, ten = (learning.samples_to(-15) for learning in figure_8(runs=128, samples=12_800).values())
    assert ten < np.inf
    assert five < a4 < (five + ten) / 2
    assert five < a5 < (five + ten) / 2


def test_a3_with_equation_8_is_as_fast_as_a2_and_far_faster_than_with_equation_6():
    a2, improved, plain = (learning.samples_to(-20) for learning in non_blind(runs=32).values())
    assert improved == pytest.approx(a2, rel=0.2)
    assert plain > 10 * improved


@pytest.mark.parametrize(
    ("structure", "equation", "score", "unknown", "cancelled", "known"),
    [
        ("a1", 3, "tanh", 5, 0, 0),
        ("a1", 9, "sign", 5, 0, 0),
        ("a3", 6, "tanh", 0, 0, 5),
        ("a3", 8, "tanh", 0, 0, 5),
        ("a4", 9, "tanh", 5, 5, 0),
        ("a5", 10, "tanh", 5, 0, 5),
        ("a0", 10, "tanh", 2, 1, 1),
    ],
)
def test_compiled_structures_follow_the_equations(structure, equation, score, unknown, cancelled, known):
    x, s, _ = mixture(unknown + known, unknown + cancelled + known, samples=800)
    references = s[..., unknown:]
    settings = {"equation": equation, "score": score, "mu": 0.005, "eta": 0.002, "block": 16}
    result = separate_instantaneous(x, references if references.size else None, structure=structure, **settings)
    outputs, demixing, canceller = equations.run_structure(x[1].T, *np.split(references[1].T, [cancelled]), **settings)
    np.testing.assert_allclose(result.outputs[1], outputs.T, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(result.demixing[1, -1], demixing, rtol=2e-3, atol=2e-3)
    if cancelled:
        np.testing.assert_allclose(result.canceller[1, -1], canceller, atol=1e-5)


def test_a2_inverts_a_mixing_matrix_whose_diagonal_is_zero():
    sources = mixture(5, 5)[1]
    result = separate_instantaneous(np.roll(sources, 1, axis=2), sources, structure="a2", eta=0.003)
    np.testing.assert_allclose(result.outputs[:, -100:], sources[:, -100:], atol=1e-4)


def test_a0_separates_beside_a_cancelled_and_an_equalised_reference():
    x, s, mixing = mixture(3, 4, samples=16_000)
    assert final_error_db(separate_instantaneous(x, s[..., 2:], structure="a0", mu=0.02), mixing) < -20


@pytest.mark.parametrize("gain", [1e-3, 1e3])
def test_a5_takes_a_reference_at_any_level(gain):
    x, s, mixing = mixture(10, 10, samples=32_000)
    assert final_error_db(separate_instantaneous(x, gain * s[..., 5:], structure="a5", mu=0.02), mixing) < -20


def test_the_measure_is_equation_15():
    transfer = np.random.default_rng(0).standard_normal((3, 5))
    assert separation_error_db(transfer) == pytest.approx(20 * np.log10(equations.equation_15(transfer)))
    assert separation_error_db([[0, -2], [3, 0]]) == -np.inf


@pytest.mark.parametrize("samples", [16, 1024, 1500])
def test_a_shorter_input_gives_the_start_of_the_same_result(samples):
    x = mixture(3, 3)[0][0]
    whole, start = separate_instantaneous(x, mu=0.05), separate_instantaneous(x[:samples], mu=0.05)
    np.testing.assert_array_equal(start.outputs, whole.outputs[:samples])
    np.testing.assert_array_equal(start.demixing, whole.demixing[: samples // 16])


def test_runs_are_independent():
    runs = np.concatenate([mixture(5, 5, samples=320, seed=seed)[0] for seed in range(17)])
    together, apart = separate_instantaneous(runs, mu=0.05), separate_instantaneous(runs[[33, 0]], mu=0.05)
    np.testing.assert_array_equal(together.demixing[[33, 0]], apart.demixing)


def test_digital_silence_leaves_the_demixing_alone():
    x = np.pad(mixture(3, 3)[0][0], ((0, 40_000), (0, 0)))
    demixing = separate_instantaneous(x, mu=0.1).demixing
    np.testing.assert_array_equal(demixing[-1], demixing[8000 // 16 - 1])


@pytest.mark.parametrize(("structure", "needed"), [("a4", 5), ("a5", 10)])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_spare_sensors_are_reduced(structure, needed, noise):
    x, s, mixing = mixture(12, 10, samples=24_000)
    x += noise * np.random.default_rng(1).standard_normal(x.shape)
    told = {"unknown_sources": 5} if noise else {}
    result = separate_instantaneous(x, s[..., 5:], structure=structure, mu=0.02, eta=2e-4, **told)
    assert result.demixing.shape == (2, 1500, needed, 12)
    assert final_error_db(result, mixing) < -20


@pytest.mark.parametrize(
    ("known", "settings", "culprit"),
    [
        (0, {"mu": 0.9, "equation": 3}, "mu"),
        (0, {"mu": 5}, "mu"),
        (5, {"structure": "a3", "mu": 3, "equation": 6}, "mu"),
        (5, {"structure": "a2", "eta": 0.15}, "eta"),
    ],
)
def test_divergence_is_reported(known, settings, culprit):
    x, s, _ = mixture(5, 5)
    with pytest.raises(DivergenceError, match=f"step size {culprit}"):
        separate_instantaneous(3 * x, s if known else None, **settings)


X, S = (runs[0] for runs in mixture(3, 3, samples=64)[:2])


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((X, S[:, :1]), {"structure": "a4", "unknown_sources": 4}, "as many sensors as unknown sources"),
        ((X, S[:, :1]), {"structure": "a5", "unknown_sources": 3}, "as many sensors as all sources"),
        ((X, S), {"structure": "a5"}, "as many sensors as all sources"),
        ((X[:, :2], S), {"structure": "a3"}, "as many sensors as sources"),
        ((X,), {"structure": "a4"}, "needs references"),
        ((X, S), {}, "takes no references"),
        ((X, S[1:]), {"structure": "a4"}, "as long as"),
        ((X, S), {"structure": "a0", "cancelled": 4}, "0 to 3"),
        ((X.T,), {}, "transposed"),
        ((X[:8],), {}, "do not fill a block"),
        ((X * np.nan,), {}, "NaN"),
        ((X * 1j,), {}, "real numbers"),
        ((X,), {"structure": "a6"}, "a0, a1"),
        ((X,), {"score": "cube"}, "tanh or sign"),
        ((X,), {"equation": 8}, "9 or 3"),
        ((X,), {"block": 0}, "block must"),
        ((X,), {"mu": -1}, "mu must"),
        ((X,), {"mu": None}, "needs a step size"),
    ],
)
def test_what_does_not_fit_is_refused(arguments, settings, message):
    with pytest.raises(EdgeBssError, match=message):
        separate_instantaneous(*arguments, **{"mu": 0.02, **settings})
