"""Every claim of the chapter: its words, how it is tried, and what the errata say of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from nnbuild.tasks.errata import trials
from nnbuild.tasks.errata.audited import on_the_grid
from nnbuild.tasks.errata.evidence import Evidence, Verdict
from nnbuild.tasks.errata.table import sqr_table

Trial = Callable[[str], Evidence]


@dataclass(frozen=True)
class Entry:
    id: str
    statement: str
    documented: Verdict
    """What the errata say. It is compared with the computed verdict, and never stands in for it."""
    correction: str | None
    trial: Trial

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


def _rows(
    verdict: Verdict, ids: str, statement: str, fix: str | None = None, trial: Trial = on_the_grid
) -> list[Entry]:
    return [Entry(id, statement, verdict, fix, trial) for id in ids.split()]


_holds, _typo = partial(_rows, "holds"), partial(_rows, "typo")
_false, _vacuous = partial(_rows, "false"), partial(_rows, "vacuous")

SYMBOLS = {
    "L": "log2(1/eps)",
    "M": "the number of hidden layers of Phi, or of the Sqr inside Prd",
    "Dp": "q/(q-2) (L + q)",
    "Kp": "360 q/(q-2) (L + q + 1)",
    "W_": "W_n = 4^(n+3/2) + (4^(n+1) - 1)/3 (Kp + 372)",
    "p_": "p_i = eps + 2 p_(i-1)^2 + 2x^2, with p_0 taken as 1",
    "r_": "r_i = eps + r_(i-1)^2 + x^2, with r_0 taken as 1",
    "b_": "b_i = |x (x^(i-1) - Pwr_(i-1)(x))| + eps + |x|^q + r_(i-1)^q; Pwr has p_(i-1) there",
    "s_": "s_i = |z (z^(2i-1) - Pwr_(i-1)(z))| + eps + |x|^q + r_(i-1)^q",
    "z": "x - pi/2",
    "eta": "the peak error of the Sqr inside Prd, at most eps/(2^(q-1) + 1)",
    "E_": "E_n = eta (1 + R + ... + R^(n-1)) on |x| <= R, if each Prd's inputs stay in its range",
}
"""The shorthand of the statements. A key that ends in _ takes an index."""

_SMALL_EPS = "add eps <= 2"
_FIRST_ORDER = "the error on a bounded interval is O(eps)"
_AND_REMAINDER = f"{_FIRST_ORDER}, plus the Taylor remainder"
_SERIES_BOUND = "use the sum of |c_i| E_i"

_ROWS = (
    _holds("act.layers", "i_d has layers (d, d, d)"),
    _typo("act.params", "i_4 has 2d^2 + 2d params", "read i_d", trials.act_params),
    _holds("phi_k.layers", "Phi_k has layers (1, 4, ..., 4, 1), k + 2 in all"),
    _holds("phi_k.params", "Phi_k has 20k - 7 params"),
    _holds("phi_k.outside", "Phi_k is ReLU off [0, 1]"),
    _holds("phi_k.error", "|x^2 - Phi_k| <= 2^(-2k-2) on [0, 1]"),
    _typo(
        "phi.def",
        "M is a minimum whose terms are garbled, and Phi's last hidden layer has bias 0",
        "M = max(1, ceil(L/2 - 1)), and that bias is (0, -1/2, -1, 0)",
        trials.phi_definition,
    ),
    _holds("phi.layers", "Phi has layers (1, 4, ..., 4, 1), M + 2 in all"),
    _holds("phi.outside", "Phi is ReLU off [0, 1]"),
    _holds("phi.error", "|x^2 - Phi| <= 2^(-2M-2) <= eps on [0, 1]"),
    _holds("phi.depth", "depth <= max(L/2 + 1, 2)"),
    _holds("phi.params", "params <= max(10L - 7, 13)"),
    _false("phi.min_depth", "depth >= 4", "depth >= 2; it is 4 or more iff eps < 1/64"),
    _typo("phi.domain", "Phi squares on [-1, 1]", "read [0, 1]", trials.phi_domain),
    _holds("sqr.zero", "Sqr(0) = 0"),
    _holds("sqr.range", "0 <= Sqr(x) <= eps + x^2"),
    _holds("sqr.error", "|x^2 - Sqr| <= eps max(1, |x|^q)"),
    _holds("sqr.depth", "depth <= max(1 + (1 + qL/2)/(q-2), 2)"),
    _holds("sqr.params", "params <= max((40qL + 80)/(q-2) - 28, 52)"),
    _typo(
        "sqr.table",
        "statistics of |x^2 - Sqr| and of its bound, eps max(1, |x|^q), over 50 values each of "
        "q in [2.1, 4], x in [-5, 5] and eps in (0.1, 2]",
        "eps is in [0.01, 2], and the last row's minimum is 9.69e-5, not 0.001",
        sqr_table,
    ),
    _holds("prd.zero", "Prd(x, 0) = Prd(0, y) = 0"),
    _holds("prd.error", "|xy - Prd| <= eps max(1, |x|^q, |y|^q)"),
    _holds("prd.growth", "Prd <= 1.5 (eps/3 + x^2 + y^2)"),
    _false("prd.depth", "depth <= Dp", f"{_SMALL_EPS}; the depth is M + 1"),
    _false("prd.params", "params <= Kp - 252", f"{_SMALL_EPS}; the count is 600M - 503"),
    _holds("prd.wid1", "the first hidden layer has width 24"),
    _holds("prd.widH", "the last hidden layer has width 24"),
    _typo(
        "tun.def tun_d.def",
        "Tun_n is n - 2 copies of Id, composed",
        "read n - 1 copies",
        trials.tunnel_definition,
    ),
    _holds("tun.depth tun_d.depth", "Tun_n has depth n"),
    _holds("tun.identity tun_d.identity", "Tun_n(x) = x"),
    _holds("tun.layers", "Tun_n has layers (1, 2, ..., 2, 1)"),
    _holds("tun.params", "params = 7 + 6(n-2), or 2 if n = 1"),
    _holds("tun_d.layers", "Tun_n has layers (d, 2d, ..., 2d, d)"),
    _false(
        "tun_d.params",
        "params = 4d^2 + 3d + (n-1)(4d^2 + 2d), or 8d^2 + 5d if n = 1",
        "read n-2 for n-1, and d^2 + d if n = 1",
    ),
    _holds("max.split", "max(1, a, b) <= 1 + a + b for a, b >= 0", trial=trials.max_split),
    _vacuous("pwr.growth", "|Pwr_n| <= p_n", "use R^n + E_n"),
    _typo(
        "pwr.p_def",
        "one name stands for both p_i and r_i, and neither is given a start",
        "they are two sequences that start at 1; each bounds |Pwr_i|",
        trials.growth_definition,
    ),
    _false(
        "pwr.p_order",
        "p_n = O(eps^(2(n-1)))",
        "p_n >= 2^(2^n - 1), and its degree in eps is 2^(n-1)",
        trials.growth_order,
    ),
    _holds("pwr.vs_tun", "a tunnel as deep has no more params"),
    _holds("pwr.monotone", "Pwr_(n-1) has no more params"),
    _false(
        "pwr.depth pnm.depth xpn.depth",
        "depth <= n (Dp - 1) + 1",
        f"{_SMALL_EPS}; the depth is nM + 1",
    ),
    _false("pwr.params", "params <= W_n", f"{_SMALL_EPS}; the count is O(M n^3)"),
    _holds("pwr.wid1", "first width 24 + 2(n-1), or 1 if n = 0"),
    _holds("pwr.widH", "last width 24, or 1 if n = 0"),
    _vacuous("pwr.error", "|x^n - Pwr_n| <= b_n, or 0 if n = 0", "use E_n"),
    _false(
        "pwr.order pnm.order", "the error is O(eps^(2q(n-1)))", _FIRST_ORDER, trials.error_order
    ),
    _false("pnm.params xpn.params", "params <= (n+1) W_n", f"{_SMALL_EPS}; the count is O(M n^5)"),
    _false(
        "pnm.params_step",
        "params <= (n+1) params(Pwr_n), a step of a proof",
        "read (n+1)^2: stacking adds blocks of zeros",
    ),
    _false("pnm.wid1 xpn.wid1", "first width 2 + 23n + n^2", "add n >= 1"),
    _holds("pnm.widH", "last width <= 24 + 2n, or 1 if n = 0"),
    _false("pnm.error", "error <= the sum of c_i b_i", _SERIES_BOUND),
    _holds("sum.error", "a sum's error <= the sum of the errors", trial=trials.sum_error),
    _holds("xpn.widH", "last width <= 24 + 2n"),
    _vacuous("xpn.taylor", "|polynomial - Xpn_n| <= the sum of b_i/i!", _SERIES_BOUND),
    _vacuous(
        "xpn.error",
        "|e^x - Xpn_n| <= b_n (the sum of 1/i!) + e^b |x|^(n+1)/(n+1)! on an [a, b] that holds 0",
        f"{_SERIES_BOUND}, plus the same remainder",
    ),
    _false("xpn.order", "the error is O(eps^(2q(n-1)))", _AND_REMAINDER, trials.error_order),
    _typo(
        "csn.def",
        "Csn_n has coefficients (-1)^i/2i!, and tunnels sized by Pwr_i",
        "read (2i)! and Pwr_2i",
        trials.cosine_definition,
    ),
    _false(
        "csn.depth sne.depth", "depth <= 2n (Dp - 1) + 1", f"{_SMALL_EPS}; the depth is 2nM + 1"
    ),
    _false("csn.params sne.params", "params <= (2n+1) W_2n", _SMALL_EPS),
    _vacuous("csn.taylor", "|polynomial - Csn_n| <= the sum of b_2i/(2i)!", _SERIES_BOUND),
    _false("csn.remainder", "|cos x - polynomial| <= |x|^(n+1)/(n+1)!", "read x^(2n+2)/(2n+2)!"),
    _vacuous(
        "csn.error",
        "|cos x - Csn_n| <= b_n (the sum of (-1)^i/(2i)!) + |x|^(n+1)/(n+1)! for x >= 0",
        f"{_SERIES_BOUND}, plus x^(2n+2)/(2n+2)!",
    ),
    _false(
        "csn.order sne.order", "the error is O(eps^(2q(2n-1)))", _AND_REMAINDER, trials.error_order
    ),
    _typo(
        "sne.def",
        "the network for the sine is named Csn, with no n",
        "Sne_n(x) = Csn_n(x - pi/2)",
        trials.sine_definition,
    ),
    _vacuous("sne.taylor", "|polynomial in z - Sne_n| <= the sum of s_i/(2i)!", _SERIES_BOUND),
    _false(
        "sne.error",
        "|sin x - Sne_n| <= the sum of s_i/(2i)! + |x|^(n+1)/(n+1)! for x >= 0",
        f"{_SERIES_BOUND}, plus z^(2n+2)/(2n+2)!",
    ),
    _holds("all.continuous", "each network is continuous", trial=trials.continuity),
)


_FAMILIES = "act phi_k phi sqr prd tun tun_d max pwr pnm sum xpn csn sne all"
ENTRIES = sorted(chain(*_ROWS), key=lambda entry: _FAMILIES.split().index(entry.family))
"""In the chapter's order."""
