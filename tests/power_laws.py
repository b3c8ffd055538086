"""Sets whose members are x·f = A x^a (1 − x)^b (1 + 0.1 ln Q), so that tests know every value in closed form."""

from dataclasses import dataclass

import numpy as np
import synthetic
from scipy import special, stats

X = np.concatenate([np.geomspace(1e-6, 0.1, 70)[:-1], np.linspace(0.1, 1, 91)])
BLOCKS = ([1.5, 3.0, 10.0, 100.0, 1000.0],)
CODES = (-3, -2, -1, 21, 1, 2, 3)
Q = 10.0
LEVELS = [stats.norm.cdf(-1), stats.norm.cdf(1)]


@dataclass
class PowerLaws:
    folder: str
    error_type: str
    parameters: dict  # by code: A, a and b, each [member, 1]

    def xf(self, code, x, q=Q):
        """[member, x]."""
        size, a, b = self.parameters[code]
        return size * np.asarray(x) ** a * (1 - np.asarray(x)) ** b * (1 + 0.1 * np.log(q))

    def integral(self, code, power, q=Q, low=X[0]):
        """[member]: the integral of x^power x·f from `low` to 1."""
        size, a, b = self.parameters[code]
        whole = size * special.beta(a + power + 1, b + 1) * (1 + 0.1 * np.log(q))
        return (whole * special.betaincc(a + power + 1, b + 1, low))[:, 0]

    def central(self, values):
        return values[1:].mean(axis=0) if self.error_type == "replicas" else values[0]

    def sigma(self, values):
        if self.error_type == "replicas":
            return values[1:].std(axis=0, ddof=1)
        if self.error_type == "hessian":
            return np.linalg.norm(values[1::2] - values[2::2], axis=0) / 2 / stats.norm.ppf(0.95)
        return np.linalg.norm(values[1:-2] - values[0], axis=0)

    def band(self, values):
        """Of a Monte Carlo set."""
        return np.quantile(values[1:], LEVELS, axis=0)

    def alphas_errors(self, values):
        """Of a +as set: the mean of the errors up and down from α_s, and that of the combined errors."""
        shifts = values[-2:] - values[0]
        sides = [np.maximum(shifts.max(axis=0), 0), np.maximum(-shifts.min(axis=0), 0)]
        return np.mean(sides, axis=0), np.mean(np.hypot(sides, self.sigma(values)), axis=0)


def write(folder, members, seed, error_type="replicas", x=X, **keys):
    """Member 0 is as random as the others, so that it differs from their mean. A `hessian` set is at 90%."""
    random = np.random.default_rng(seed)
    parameters = {}
    for position, code in enumerate(CODES):
        typical = np.array([3.0 if code == 21 else 0.4 + 0.1 * code, 0.3 + 0.03 * position, 6 - 0.4 * position])
        parameters[code] = typical[:, None, None] * (1 + 0.08 * random.normal(size=(3, members, 1)))
    pdf = PowerLaws(str(folder), error_type, parameters)
    values = np.array([[pdf.xf(code, x, q) for code in CODES] for q in BLOCKS[0]]).transpose(2, 3, 0, 1)
    level = 90 if error_type == "hessian" else None
    synthetic.write_set(
        folder, x=x, blocks=BLOCKS, codes=CODES, values=values, ErrorType=error_type, ErrorConfLevel=level, **keys
    )
    return pdf
