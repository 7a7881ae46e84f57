"""Race models against PyDDM, and psychometric functions against psignifit, on simulated trials."""

import logging

import numpy as np
import pandas as pd
import psignifit
import pyddm

from benchmarks.rows import Row, timed
from patchyard.methods import PsychometricFit, fit_psychometric, fit_race
from patchyard.methods.behaviour.diffusion import diffuse
from patchyard.methods.seeding import generator


def _pyddm(signal, answer, rt, method):
    """The mean log density under a diffusion with a gain, a bias, a bound and a delay."""
    model = pyddm.gddm(
        drift=lambda gain, bias, signal: gain * signal + bias,
        bound="b",
        nondecision="delay",
        parameters={"gain": (0, 5), "bias": (-2, 2), "b": (0.3, 3), "delay": (0, 0.6)},
        conditions=["signal"],
        T_dur=float(np.ceil(rt.max())),
    )
    trials = pd.DataFrame({"signal": signal, "answer": answer, "rt": rt})
    sample = pyddm.Sample.from_pandas_dataframe(trials, "rt", "answer")
    options = {"seed": 0} if method == "differential_evolution" else None
    pyddm.fit_adjust_model(sample, model, options, method, verbose=False)
    return -model.fitresult.value() / len(rt)


def race():
    """960 trials of two choices at six strengths, drawn from PyDDM's kind of model, not ours."""
    pyddm.set_log_level(logging.ERROR)
    signal = np.tile([-1.5, -1, -0.5, 0.5, 1, 1.5], 160)
    positive, seconds = diffuse(1.5 * signal, generator(0, "benchmark"))
    trials = np.c_[-signal, signal], positive * 1, seconds + 0.3
    ours, model = timed(fit_race, *trials, repeats=5)
    fit = model.log_density(*trials).mean()
    for method, target in (("differential_evolution", 20), ("simplex", 20)):
        theirs, other = timed(_pyddm, signal, *trials[1:], method)
        if not model.converged or fit < other - 0.05:
            raise AssertionError(f"the race fits far worse: {fit:.3f} against {other:.3f}")
        detail = (
            f"{1e3 * ours:.1f} ms against {theirs:.1f} s; "
            f"log loss {-fit:.3f} against {-other:.3f} nats a trial"
        )
        against = f"PyDDM, {method.replace('_', ' ')}"
        yield Row("One subject's race, four parameters", against, theirs / ours, target, detail)


def psychometric():
    """Eight levels of 160 trials, among 16 answers; with intervals, on a logarithmic axis."""
    level = np.array([1, 3, 5, 10, 15, 30, 50, 100.0])
    true = PsychometricFit(1 / 16, True, True, threshold=7, width=2.4, lapse=0.1)
    correct = generator(0, "benchmark").binomial(160, true.predict(level))
    ours, fit = timed(fit_psychometric, level, correct, 16, trials=160, repeats=3)
    table = np.c_[np.log(level), correct, np.full(8, 160)]
    theirs, other = timed(psignifit.psignifit, table, experiment_type="16AFC", sigmoid="norm")
    threshold = np.exp(other.parameter_estimate["threshold"])
    if not abs(fit.threshold / threshold - 1) < 0.02:
        raise AssertionError(
            f"the threshold is {fit.threshold:.3f}, and psignifit's {threshold:.3f}"
        )
    detail = (
        f"{1e3 * ours:.0f} ms against {theirs:.1f} s; "
        f"threshold {fit.threshold:.2f} against {threshold:.2f}"
    )
    return Row("One psychometric function", "psignifit", theirs / ours, None, detail)


def rows():
    yield from race()
    yield psychometric()
