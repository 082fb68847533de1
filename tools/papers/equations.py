"""The papers' equations as printed, in double-precision NumPy, a matrix at a time.

They share nothing with the product. Signals are `[channels, samples]`.
"""

import numpy as np
from numpy.linalg import inv

SCORES = {"tanh": lambda u: 2 * np.tanh(u), "sign": lambda u: 1.5 * np.sign(u)}


def mean_outer(a, b):
    return a @ b.conj().T / a.shape[1]


def equation_3(W, u, g, mu):
    return W + mu * (np.eye(len(W)) - mean_outer(g, u)) @ W


def equation_4(H, e, s, eta):
    return H + eta * e @ s.conj().T


def equation_6(W, s, u, x, mu):
    return W + mu * mean_outer(s - u, x)


def equation_8(W, s, u, R_hat, mu):
    term = mu * mean_outer(s - u, s)
    return W + term @ inv(R_hat - term) @ W


def equation_9(W, u, g, mu):
    identity = np.eye(len(W))
    term = mu * (identity - mean_outer(g, u))
    return W + term @ inv(identity - term) @ W


def equation_10(W, D, R_hat, mu):
    """D is R_ss - R_us."""
    term = mu * D
    return W + term @ inv(R_hat - term) @ W


def beside_identity(blind, R):
    """Equations 11 and 12."""
    return np.block([[np.eye(blind), np.zeros((blind, len(R)))], [np.zeros((len(R), blind)), R]])


def equation_13(u_b, g, u_r, s_r):
    return np.block([[mean_outer(g, u_b), mean_outer(u_b, s_r)], [mean_outer(u_r, u_b), mean_outer(u_r, s_r)]])


def equation_15(P):
    return np.sqrt(np.mean([np.sum(row**2) / np.max(row**2) for row in P]) - 1)


def run_structure(x, cancelled, known, *, equation, mu, eta, score, block):
    """Figure 6, of which the other structures are parts. Returns the outputs, and the last W and H."""
    blind = len(x) - len(known)
    W, H, R, outputs = np.eye(len(x)), np.zeros((len(x), len(cancelled))), 0, []
    for number, start in enumerate(range(0, x.shape[1], block), 1):
        x_t, s_c, s_r = (signals[:, start : start + block] for signals in (x, cancelled, known))
        e = x_t - H @ s_c
        H = equation_4(H, e, s_c, eta)
        u = W @ e
        outputs.append(u)
        g = SCORES[score](u[:blind])
        R += max(mu, 1 / number) * (mean_outer(s_r, s_r) - R)
        if equation == 3:
            W = equation_3(W, u, g, mu)
        elif equation == 6:
            W = equation_6(W, s_r, u, e, mu)
        elif equation == 8:
            W = equation_8(W, s_r, u, R, mu)
        elif equation == 9:
            W = equation_9(W, u, g, mu)
        else:
            R_ss, R_us = beside_identity(blind, mean_outer(s_r, s_r)), equation_13(u[:blind], g, u[blind:], s_r)
            W = equation_10(W, R_ss - R_us, beside_identity(blind, R), mu)
    return np.hstack(outputs), W, H


def run_bins(structure, x, s, *, mu, eta):
    """A4 or A5 on `[blocks, channels, frames, bins]`, with the additions that docs/papers.md lists.

    Returns each bin's last filters: from the mics and references to the echo, and from the mics to the talkers.
    """
    _, mics, _, bins = x.shape
    known = s.shape[1] if structure == "a5" else 0
    blind = mics - known
    W = np.array([np.diag([1] * blind + [1j] * known)] * bins, complex)
    H = np.zeros((bins, mics, s.shape[1]), complex)
    levels, reference_levels, covariances = [], [], []
    for x_t, s_t in zip(x.transpose(0, 3, 1, 2), s.transpose(0, 3, 1, 2), strict=True):
        reference_levels.append(np.mean(abs(s_t) ** 2, axis=(1, 2)))
        reference_scale = _recent_mean(reference_levels, 0.02)[:, None, None] ** -0.5
        e = x_t - H @ s_t
        levels.append(np.mean(abs(e) ** 2, axis=(1, 2)))
        scale = _recent_mean(levels, 0.02)[:, None, None] ** -0.5
        z, s_r = e * scale, (s_t * reference_scale)[:, :known]
        u = W @ z
        g = u[:, :blind] / np.sqrt(np.mean(abs(u[:, :blind]) ** 2, axis=0))
        D = np.zeros_like(W)
        for f in range(bins):
            if structure == "a4":
                H[f] = equation_4(H[f], e[f] * reference_scale[f], s_t[f] * reference_scale[f], eta)
            row_powers = np.r_[[np.mean(abs(z[f]) ** 2)] * blind, np.mean(abs(s_r[f]) ** 2, axis=1)]
            sensor_noise = 1e-4 * np.diag(row_powers) @ W[f] @ W[f].conj().T
            R_us = equation_13(u[f, :blind], g[f], u[f, blind:], s_r[f]) + sensor_noise
            D[f] = beside_identity(blind, mean_outer(s_r[f], s_r[f])) - R_us
        D += (1 + 4 * 0.995 ** len(covariances)) * D.mean(0)
        for f in range(bins):
            steps = np.minimum(mu, 0.1 / np.linalg.norm(D[f], axis=1, keepdims=True))
            W[f] = equation_10(W[f], D[f], np.eye(mics), steps)
        covariances.append([mean_outer(z_f, z_f) for z_f in z])

    R, W_b = _recent_mean(covariances, 0.005) + 1e-4 * np.eye(mics), W[:, :blind]
    shared = R @ W_b.conj().swapaxes(1, 2)
    A = shared @ inv(W_b @ shared)
    return np.concatenate([np.eye(mics) - A @ W_b, H], axis=2), A[:, 0, :, None] * W_b


def _recent_mean(values, weight):
    return np.average(values, axis=0, weights=(1 - weight) ** np.arange(len(values))[::-1])


def sawada_equation_5(W):
    return np.diag(np.sqrt(np.diag(inv(W @ W.conj().T)).real)) @ W


def sawada_equation_7(y_i, y_k, delay):
    v_i, v_k = abs(y_i) - abs(y_i).mean(), abs(y_k) - abs(y_k).mean()
    return np.sum(v_i[delay:] * v_k[: len(v_k) - delay]) / np.sqrt(np.sum(v_i**2) * np.sum(v_k**2))


def sawada_steps(x, W, delays):
    """Steps 1 to 4 in one bin, after ICA: powers, correlations and classes, with the strongest component first."""
    y = sorted(sawada_equation_5(W) @ x, key=lambda y_i: -np.mean(abs(y_i) ** 2))
    powers = np.mean(np.abs(y) ** 2, axis=1)
    powers /= powers.sum()
    correlations = [
        max([0, *(sawada_equation_7(y_i, y_k, delay) for y_k in y[:i] for delay in delays)]) for i, y_i in enumerate(y)
    ]
    classes = [
        "noise" if power < 0.01 else "reverberation" if power < 0.2 and correlation > 0.5 else "signal"
        for power, correlation in zip(powers, correlations, strict=True)
    ]
    return powers, correlations, classes
