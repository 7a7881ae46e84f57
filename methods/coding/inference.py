"""The most probable sparse code of a patch (Shan & Cottrell, equations 1 and 3).

The energy is ½‖x - As‖² + φ(s), with φ(s) = β Σ log(1 + (s/σ)²). For any c > 0, it is stationary at
a fixed point of

    s = (AᵀA + cI)⁻¹(Aᵀx + c·h),   h ← s - φ'(s)/c.

A pass costs one matrix product, and the gradient at s comes free: it is c times the h that went
in, less the h that came out. With c = 2β/σ², the penalty's greatest curvature, no pass raises the
energy, but large codes move slowly. So c is two thirds of that, and each entry of h takes a step
near that of Newton's method on its own, with momentum.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.compiled import kernel

TOLERANCE = 1e-3  # on the largest entry of the gradient
MAX_PASSES = 1000
_SLOTS = 48  # patches in flight: few enough for the cache, and for OpenBLAS's small-matrix path
_BLOCK = 1024  # patches whose first codes are computed together
_STIFFNESS = 1.5  # the penalty's greatest curvature, over c
_VACANT = -1


@kernel
def _descend(
    x: Floats,
    start: Floats,
    left: Floats,
    right: Floats,
    steps: Floats,
    sigma2: np.float32,
    tolerance: np.float32,
    max_passes: int,
    state: Floats,
    codes: Floats,
    passes: Integers,
) -> None:
    """Iterate a pool of patches together, and give a converged patch's slot to the next.

    s = x @ start + h @ left, or with `right`, s = x @ start + h - h @ left @ right. `steps` has a
    row for each pass. The last row is safe: it serves all later passes, and any patch whose
    gradient starts to grow. A patch that does not converge gets max_passes + 1 in `passes`.
    """
    count, atoms = codes.shape
    stiffness, safe = np.float32(_STIFFNESS), len(steps) - 1
    pushed, last, product = state[0], state[1], state[2]
    thin = np.empty((_SLOTS, left.shape[1]), np.float32)
    patch, stage = np.empty(_SLOTS, np.int64), np.empty(_SLOTS, np.int64)
    least = np.empty(_SLOTS, np.float32)
    patch[:] = _VACANT
    np.dot(x, start, codes)
    active, waiting = _SLOTS, 0
    while True:
        slot = 0
        while slot < active:
            if patch[slot] != _VACANT:
                slot += 1
            elif waiting < count:
                for j in range(atoms):
                    s = codes[waiting, j]
                    h = s - stiffness * s * sigma2 / (sigma2 + s * s)
                    pushed[slot, j], last[slot, j] = h, h
                patch[slot], stage[slot], least[slot], passes[waiting] = waiting, 0, np.inf, 0
                waiting += 1
            else:
                active -= 1
                patch[slot], stage[slot], least[slot] = patch[active], stage[active], least[active]
                for j in range(atoms):
                    pushed[slot, j], last[slot, j] = pushed[active, j], last[active, j]
        if not active:
            return
        if len(right):
            np.dot(pushed[:active], left, thin[:active])
            np.dot(thin[:active], right, product[:active])
            for slot in range(active):
                for j in range(atoms):
                    product[slot, j] = pushed[slot, j] - product[slot, j]
        else:
            np.dot(pushed[:active], left, product[:active])
        # This loop must run forwards. Backwards, LLVM's check for overlapping arrays fails, and
        # it runs the scalar copy of the inner loop.
        for slot in range(active):
            index, row = patch[slot], stage[slot]
            small, large, momentum = steps[row, 0], steps[row, 1], steps[row, 2]
            steep = size = np.float32(0)
            for j in range(atoms):
                s = codes[index, j] + product[slot, j]
                q = sigma2 / (sigma2 + s * s)
                change = s - stiffness * s * q - pushed[slot, j]
                steep += np.float32(0) if abs(change) <= tolerance else np.float32(1)
                size += change * change
                h = pushed[slot, j] + change * (large + (small - large) * q * q)
                pushed[slot, j] = h + momentum * (h - last[slot, j])
                last[slot, j] = h
            passes[index] += 1
            if steep and passes[index] < max_passes:
                stage[slot] = safe if size > 2 * least[slot] else min(row + 1, safe)
                least[slot] = min(size, least[slot])
            else:
                passes[index] += steep > 0
                patch[slot] = _VACANT
                for j in range(atoms):
                    codes[index, j] += product[slot, j]


def _steps(feedback: float) -> Floats:
    """For each pass: the step of a small code, the step of a large one, and the momentum.

    `feedback` is the mean of ∂sⱼ/∂hⱼ, so 1/(1 - feedback) is Newton's step for a large code. The
    constants gave the fewest passes on scenes, digits and objects. The last row cannot overshoot.
    """
    large = 1 / (1 - min(feedback, 0.53))
    bold = [(0.8, large, momentum) for momentum in [0] * 2 + [0.35] * 7 + [0.63] * 21]
    return np.array([*bold, (1 / _STIFFNESS, 1, 0.8)], np.float32)


def _aligned(values: Floats) -> Floats:
    """A float32 copy that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 16, np.float32)
    copy = room[-room.ctypes.data % 64 // 4 :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


@dataclass(frozen=True)
class Coder:
    """The matrices of the update for one basis, computed once for any number of patches."""

    start: Floats
    left: Floats
    right: Floats
    steps: Floats
    sigma: float
    curvature: float

    @classmethod
    def of(cls, basis: Floats, beta: float = 0.4, sigma: float = 1.0) -> "Coder":
        basis = basis.astype(np.float64)
        components, atoms = basis.shape
        curvature = 2 * beta / sigma**2 / _STIFFNESS
        start = np.linalg.inv(basis @ basis.T + curvature * np.eye(components)) @ basis
        # c(AᵀA + cI)⁻¹ = I - Aᵀ·start. With many atoms, two thin products cost less than a square.
        if atoms > 2.5 * components:
            left, right = basis.T, start
        else:
            left, right = np.eye(atoms) - basis.T @ start, np.empty((0, atoms))
        steps = _steps(1 - float(np.vdot(basis, start)) / atoms)
        return cls(_aligned(start), _aligned(left), _aligned(right), steps, sigma, curvature)

    def infer(self, x: Floats, max_passes: int = MAX_PASSES) -> tuple[Floats, int]:
        """Codes (n, atoms) of x (n, components), and the number that did not converge."""
        x = np.require(x, np.float32, ["C", "W"])
        codes = np.empty((len(x), self.start.shape[1]), np.float32)
        passes = np.empty(len(x), np.int64)
        # The margin covers float32 rounding, so that the exact gradient meets the tolerance too.
        limits = np.float32(self.sigma**2), np.float32(0.98 * TOLERANCE / self.curvature)
        state = _aligned(np.zeros((3, _SLOTS, codes.shape[1]), np.float32))
        update = self.start, self.left, self.right, self.steps
        for first in range(0, len(x), _BLOCK):
            rows = slice(first, first + _BLOCK)
            _descend(x[rows], *update, *limits, max_passes, state, codes[rows], passes[rows])
        return codes, int(np.count_nonzero(passes > max_passes))


def infer_codes(x: ArrayLike, basis: ArrayLike, beta: float = 0.4, sigma: float = 1.0) -> Floats:
    """Minimise ½‖x - As‖² + β Σ log(1 + (s/σ)²) for each row of x, to max|gradient| ≤ 1e-3.

    x is (n, components), the basis A is (components, atoms), and the codes are float32 (n, atoms).
    A patch that has not converged after 1,000 passes keeps its last code, and gives a
    `sklearn.exceptions.ConvergenceWarning`.
    """
    x, basis = np.asarray_chkfinite(x, np.float32), np.asarray_chkfinite(basis, np.float64)
    if x.ndim != 2 or basis.ndim != 2 or x.shape[1] != basis.shape[0]:
        raise ValueError(f"x must be (n, d) and basis (d, atoms), not {x.shape} and {basis.shape}")
    if not (beta > 0 and sigma > 0):
        raise ValueError(f"beta and sigma must be positive, not {beta} and {sigma}")
    codes, unconverged = Coder.of(basis, beta, sigma).infer(x)
    if unconverged:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and no run needs it

        warnings.warn(
            f"{unconverged:,} of {len(x):,} codes did not converge in {MAX_PASSES:,} passes. "
            "Scale x to about unit variance, and the basis to atoms of about unit length.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return codes
