"""A template for each rule of the compiler. ``properties`` has the notation."""

# ruff: noqa: E501

from scipy import stats

_AXIS = "«¦, 0¦, axis=-1¦, axis=None»"
_KEEP = "«¦, keepdims=True¦, keepdims=1»"
_UNARY = """exp log log1p expm1 sqrt sin cos tanh floor ceil trunc rint sign abs fabs square negative positive isnan isinf
    isfinite logical_not reciprocal cbrt log10 signbit deg2rad degrees conjugate isneginf isposinf sinc real"""
_BINARY = """add subtract multiply divide floor_divide remainder fmod power float_power maximum minimum fmax fmin hypot
    logaddexp arctan2 copysign heaviside less greater_equal equal not_equal logical_and logical_or logical_xor"""
_MATH = """exp expm1 exp2 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf erfc
    gamma lgamma fabs cbrt degrees radians isnan isinf isfinite floor ceil trunc"""
_FOLLOWED = """angle atleast_3d cumulative_sum cumulative_prod fix fliplr flipud imag iscomplex isreal isrealobj polyder
    polyint real_if_close matrix_transpose asarray_chkfinite unstack dstack block sort_complex unique_values hstack"""
_FOLLOWED_OF_TWO = "geomspace split array_split hsplit polysub array_equiv gradient diff setxor1d choose rollaxis"
_LAWS = [name for name in sorted(dir(stats)) if isinstance(getattr(stats, name), stats.rv_continuous)]
_LAWS = [name for name in _LAWS if name not in ("levy_stable", "studentized_range", "kstwo")]  # too slow in Python
_DRAWS = """normal uniform laplace gumbel logistic lognormal exponential rayleigh gamma standard_gamma standard_t beta
    chisquare f pareto power weibull wald vonmises poisson geometric negative_binomial zipf"""
_OPERATOR = "«+¦-¦*¦/¦//¦%¦**¦<¦>=¦==¦!=»"
_FINITE = "np.nan_to_num(np.asarray($V, float), posinf=9, neginf=-9)[:3]"
_KNOTS = "«[-1, 0.3, 1, 2, 2.5]¦[-1.0, 1, 1, 2, 3]¦np.int32([0, 1, 2, 3, 5])¦[2, 0.5, -1, 1.7, 3]»"
_HEIGHTS = "«[1, 4, 2, 2, 0.5]¦[-np.inf, -np.inf, 0, 1, np.inf]¦[1, np.nan, 0, 1, 2]¦np.uint8([9, 3, 200, 1, 0])»"
_SMOOTH = "[-1, 0.3, 1, 2, 2.5, 3], [1, 4, 2, 2, 0.5, 3]"


def _one_of(names):
    return "«" + "¦".join(names.split()) + "»"


PYTHON = f"""
$S {_OPERATOR} $S
$A {_OPERATOR} $A
($S {_OPERATOR} $S) «+¦-¦*» $S
(«0¦0.0¦True¦$S¦$S» if $S > 1 else $S) {_OPERATOR} «$S¦$S¦$V¦2»
«-¦+¦abs¦not »($S), «-¦abs»($A)
a = $I; «~a¦a << $I¦a >> $I¦a & $I¦a | 6¦a ^ $I¦a ** $I¦10 ** a¦a ** 3¦a ** -1»
a = int($I); «(2 ** (a + 60)) % 7¦3 ** (a + 30) // 5 % 11¦2 ** (a + 3) - 1 & 5¦[1, 2, 3, 4, 5][2 ** abs(a) % 5]¦math.log(7 ** (a + 99))»
n = $I; «math.factorial(n)¦math.factorial(n + 20) % 23¦math.comb(n + 3, $I)¦math.comb(n + 70, 30) % 11¦1.5 / math.factorial(n + 50)»
a = np.array($V); a «+¦-¦*¦/¦//¦%¦**»= «$S¦$V»; a
a = $S; a «+¦-¦*¦/»= $S; a
a = [$S]; b = a; a «+= [$S]¦+= np.array($V)¦*= 2¦+= ($S, $S)»; a, b
math.{_one_of(_MATH)}($S)
math.«pow¦fmod¦atan2¦hypot¦copysign¦log»($S, $S)
«math.fsum¦math.prod¦sum¦max¦min¦any¦all¦sorted¦len¦list»(«$V¦[$S, $S, $S]¦$W.tolist()[:4] + [1]»)
«sum¦math.fsum¦any¦all¦max¦math.prod»(«v¦v > 1¦1 / v¦math.log(v)» for v in «$V¦$W»« if v != 2¦»)
«int¦float¦bool¦round¦operator.index»($S), round($S, «1¦2¦0¦-1»)
«divmod¦pow¦max¦min»($S, $S)
«max¦min»($V, key=«abs¦lambda v: -v¦None»), sum($V, $S)
sorted($V«¦, key=abs»«¦, reverse=True»)
$S «in¦not in» «$V¦$M¦($S, $S)¦[np.nan, 2]¦{{1: 2, 3: 4}}¦range(3)»
[$S, 2] «==¦!=» «[$S, 2]¦($S, 2)¦[$S]»
[$S, 2, 3.5][$I], ($S, $S)[$I % 2], sum([1, $S, 3][«$I:¦:$I¦::-1»])
«{{0: 1.5, 2: $S}}¦COUNTER¦dict(zip([0, 2], [$S, 1]))»[$I]
d = dict(a=$S, b=$S); e = d.copy(); e.update(c=1); e.pop('a'), d.get('c', 5), list(e.values()), len(d.keys()), [v for _, v in d.items()]
a = [$S, $S]; b = a.copy(); a.insert(1, $S); a.extend(b); a.append(a.pop(0)); a, b
[i * v for i, v in enumerate(«reversed¦iter¦tuple»($V), $I)], list(map(operator.mul, $V, $V)), list(zip($V, [1, 2]))
list(itertools.«chain($V, [1])¦product([$S, 1], [2, $S])¦combinations($V, 2)¦permutations([$S, 1, 2])¦pairwise($V)»)
functools.reduce(«operator.sub¦functools.partial(max, 1)», $W«¦, 1»), sum(range($I, $I«¦, 2¦, -1¦, $I»))
a = [np.array($V), 2]; b = copy.«copy¦deepcopy»(a); b[0][0] = 1; a, b
rows = [«v¦(i, v)¦[v, 1]¦np.array([v, v])» for i, v in enumerate(np.tile($V, 9))]; rows[$I] «+ rows[$I]¦* 2»
a = [«0¦0.5¦[0, 0]» for _ in range(30)]; i = $I; a[i], a[1] = a[2], a[i]; a[:4]
a = «[[0] * 3 for _ in range(4)]¦[[0] * 3] * 4»; a[$I % 4] = [1, 2, 3]; a[$I % 4][1] = $S; a
a = $S; isinstance(a, «float¦int¦np.floating¦np.integer»), np.isscalar(a), callable(a), hasattr(a, 'shape'), type(a) is float
a = $S; b = «a¦np.nan¦True¦None» if $S > 1 else $S; b is «a¦np.nan¦True¦None»
a = np.array($V); b = «a¦np.asarray(a)¦a.copy()» if $S > 1 else a * 2; b is a
"""

NUMPY = f"""
np.{_one_of(_UNARY)}($A)
np.{_one_of(_BINARY)}($A, $A)
np.«add¦multiply¦divide¦maximum»($V, $S, «dtype=float¦dtype=np.float32¦out=np.ones(4)¦out=np.ones(4), where=np.greater($V, 1)»)
a = np.array($V) «&¦|¦^» «$S¦np.array($V)¦5»; «a¦~a¦a << 3¦a >> 1»
np.«sum¦prod¦max¦amin¦all¦any»($A{_AXIS}{_KEEP})
np.«sum¦prod¦max¦min»($A{_AXIS}, initial=«1¦2.5»«¦, where=np.greater($S, 1)»)
np.«sum¦prod¦cumsum¦cumprod»($A{_AXIS}, dtype=«float¦np.int32»)
np.«sum¦max¦prod»($V) «-¦*» «9¦$S»
np.«mean¦var¦std¦nansum»($A{_AXIS}{_KEEP})
np.«var¦std»($A{_AXIS}, ddof=«1¦4»)
np.«nanmean¦nanmax¦nanmin¦ptp¦count_nonzero¦argmax¦argmin¦median¦cumsum¦cumprod»($A{_AXIS})
np.«nanvar¦nancumprod¦nanargmin¦nanstd¦nanprod¦nancumsum¦nanargmax¦flip¦diff¦gradient¦ediff1d¦unique¦nanmedian¦trim_zeros¦argwhere¦flatnonzero»($A)
$A.«sum¦prod¦mean¦std¦var¦max¦min¦any¦all¦argmax¦argmin¦cumsum¦cumprod¦copy¦round¦flatten¦ravel¦squeeze¦conj¦transpose»()
np.«add¦multiply¦subtract¦maximum¦fmin¦logaddexp¦logical_or¦logical_xor¦hypot».«reduce¦accumulate»($A«¦, 0¦, -1»)
np.«add¦logaddexp¦subtract».reduce($M, «None¦0¦1», keepdims=True), np.«subtract¦less».outer($A, $V)
a = np.array($M); np.«add¦maximum».at(a, «[0, 2, 0]¦([0, 0], [1, 1])¦np.array([True, False, True])¦1», $S); a
np.average($A{_AXIS}«¦, weights=$V¦, weights=$M»)
np.clip($A, «$S¦$V¦None», «$S¦$V¦None»), np.asarray($V).clip(«min¦max»=$S)
np.nan_to_num($A«¦, nan=2¦, posinf=5, neginf=-1») > 1e30, np.clip(np.nan_to_num($A), 0, 99)
np.where(«np.greater($V, 1)¦$S¦$V¦True», $A, «$S¦$V¦0¦0.5») «*¦-» 100
np.select([np.greater($V, 1), np.less($V, 0.4)], [«$V¦$S¦1», «$V¦2»]«¦, $S»)
np.«isclose¦allclose»($A, $A«¦, 0.5¦, atol=1¦, equal_nan=True»), np.array_equal($V, $V), np.isin($A, $V)
np.«round¦around»($A«¦, 1¦, 2¦, -1»)
np.linspace(«$S, $S¦$V, $S», «0¦1¦5¦abs($I)»«¦, False»), np.logspace(0.5, $S, 3«¦, False¦, base=2»)
np.arange(«$I¦$I, $I¦$I, 5, $I¦0.5, $I, 0.3¦$I, 4, 0.7»«¦, dtype=float¦, dtype=int»)
np.sort($A{_AXIS}), np.argsort($A{_AXIS}«¦, kind='stable'¦, stable=True»)
a = np.array($V); a.sort(); a
np.«quantile($A, «0.3¦[0, 0.5, 1]¦$S¦1»)¦percentile($A, «30¦[50, 99]»)¦nanquantile($A, 0.3)¦nanpercentile($A, 80)»
np.digitize($A, «$T¦$T[::-1]»«¦, True»)
np.searchsorted(«$T¦$T¦$V¦np.sort($W)», $A«¦, 'right'¦, side='left'»)
np.interp($A, «$T¦{_KNOTS}», «$T[::-1]¦{_HEIGHTS}»«¦, 7¦, right=$S»)
np.«convolve¦convolve¦correlate»(«$V¦$W¦$T», «$V¦$W»«¦¦, 'same'¦, 'valid'»)
np.bincount(«np.array([$I + 2, 1, $I, 1])¦np.uint8([255, $I + 2, 0, 0])»«¦, $V¦, minlength=9»)[[0, 1, -1]]
np.«poly1d¦polynomial.Polynomial»($V)($A), np.polyval($V, $A), np.vander($V«¦, 3¦, 2, True»)
np.«array¦asarray¦asanyarray¦ascontiguousarray¦astype»($A, «float¦int¦bool¦np.float32¦np.int32¦np.uint8») * 3
np.«float64¦float32¦int64¦int32¦uint8¦bool¦copy¦atleast_1d¦atleast_2d¦asfortranarray»($A)
np.«zeros¦ones»_like($A«¦, int¦, shape=2»), np.full_like($A, $S), np.full(«3¦(2, 2)¦$I», $S«¦, int»)
np.«zeros¦ones»(«$I¦(2, $I)»«¦, np.int32¦, dtype=bool»), np.empty($I + 2).size, np.empty_like($V).shape
a = np.zeros_like($M); a[«0¦1, 2¦:, ::2¦[0, 2]¦$I¦np.greater($M, 1)»] = «$S¦$S¦$V»; a
a = np.array($M); a[«0¦$I, $I¦[0, 0]»] «+¦*¦-»= $S; a
np.asarray($M)[«$I¦$I, $I¦$I:¦:$I, ::-1¦..., None¦[0, $I]¦:, [$I, 1]¦np.greater($M, 1)¦:, np.greater($V, 1)¦(0, 1), (1, $I)»]
$V[«$I¦1:¦::-1¦:$I¦np.greater($V, 1)¦[0, 1]»]
a = «np.array($V)¦np.array($M)¦np.zeros((2, 4))¦$M * 1»; b = «a¦a[::2]¦a.T¦a[1:]».«ravel()¦reshape(-1)¦flatten()¦flat¦reshape(-1, 1).ravel()»; «b[0]¦a[0]¦a[-1]» = $S; a, np.array(b)
a = «np.array($V)¦$M * 1»; b = np.«ascontiguousarray¦asfortranarray¦asarray¦real¦squeeze¦take¦clip»(«a¦a[::2]¦a.T»«¦¦¦, 0»); b[0] = 1; a
np.reshape($M, «-1¦(2, -1)¦(6, 2)¦($I, 4)»), np.shape($A), np.ndim($A), np.size($A), np.iterable($A), np.iscomplexobj($A)
np.«transpose($M)¦transpose($M, (1, 0))¦swapaxes($M, 0, -1)¦moveaxis($M, -1, 0)¦expand_dims($A, 0)¦squeeze($M[None, :1], 0)»
np.broadcast_to($A, (3, 4)), np.broadcast_arrays($A, $V), np.meshgrid($V, $T«¦, indexing='ij'»), np.nonzero($A)
np.«concatenate¦stack¦vstack¦hstack¦column_stack¦array»([«$V, $V¦$M, $M¦$W, $V»]«¦¦, axis=-1») - 9
np.«r_¦c_»[«$V, $V¦$S, $V¦$M, $M¦$V, 1»], np.append($A, $A), np.fromiter((v for v in $V), float)
np.«delete($A, $I)¦delete($M, [0, 1], 1)¦insert($V, $I, $S)¦insert($V, 1, $V)¦repeat($A, 2)¦repeat($M, [1, 0, 2], 0)¦tile($A, 2)»
np.take($A, «$I¦[0, $I]¦[True, False]»{_AXIS}), np.roll($A, «$I¦1¦(1, 2)»{_AXIS})
np.«diag¦diagonal¦trace¦tril¦triu¦diagflat»(«$M¦$V»«¦, 1¦, -1»)
a = np.array($M); np.«fill_diagonal(a, «$S¦$V¦[1, 2]»)¦putmask(a, np.greater($M, 1), «$S¦$M¦$T»)¦copyto(a, $A«¦, where=np.greater($V, 1)»)»; a
np.vectorize(lambda v, w: «v * w¦0 if v < 1 else v / 3¦0.0 if v < 1 else w¦v > w¦1 / v¦int(v > 1)»«¦, [float]¦, 'l'»)($A, $S)
np.«outer¦kron¦cross¦digitize¦polyadd¦polymul¦intersect1d¦union1d¦setdiff1d¦cov¦corrcoef¦extract¦compress»($V, $V)
np.«pad($V, 1)¦pad($V, 1, 'edge')¦unwrap($V)¦i0($V)¦histogram($V, 3)¦partition($V, 1)¦resize($V, 6)¦rot90($M)¦diff($V, 2)¦diff($V, prepend=$S)»
"""

PANDAS = f"""
s = float64_column + $V; «s¦s.copy()¦s.cumsum()¦np.log(s)¦s.iloc[1:]¦s[1:]¦s.round(1)¦s.clip(0, 2)¦s[s != 1]».«sum¦mean¦std¦var¦max¦min¦median¦prod¦any¦all¦argmax¦argmin»()
s = «float64¦float32¦int32¦int64¦bool_»_column + $V; np.«sum¦mean¦std¦max¦cumsum¦cumprod¦argmin¦round¦copy¦diff¦sort¦median¦abs¦ravel¦squeeze¦flip¦nansum¦isneginf¦nan_to_num¦real»(s)
s = «float64¦float32¦int32¦uint8»_column + $V; «s {_OPERATOR} $A¦$A {_OPERATOR} s¦-s¦s.add($S)¦s.pow(2)¦s.div($V)»
s = float64_column + $V; other = «pd.Series([1.0, -2, 3, np.nan], [3, 1, 0, 2])¦pd.Series([1.0, -2, 3, 4])»; «s + other¦s @ other¦s.dot(other)¦s[other > 0]¦other[s > 1]¦np.dot(s, other)»
s = float64_column + $V; f = pd.DataFrame(np.eye(4) + 1, «[3, 1, 0, 2]¦None», «[3, 1, 0, 2]¦None»); «f @ s¦s @ f¦f @ s.values¦s.values @ f¦f.dot(s)¦f[$I]¦f.iloc[$I, 1]¦f[0].iloc[$I]¦f[0][$I]»
s = float64_column + $V; «s.fillna($S)¦s.dropna()¦s.isna()¦s.notna()¦s.astype(np.float32)¦s.tolist()¦s.to_numpy()¦s.iloc[$I]¦s[$I]¦$I in s¦s.sum(skipna=False)¦s.clip($S, $S)¦s.iloc[:1].item()¦s.cumprod()¦s.abs()»
s = «float64¦int32»_column + $V; t = s; s «+¦*»= $S; s, t, sum(s), max(s), len(s)
"""

SCIPY = f"""
«$M @ $V¦$V @ $V¦np.transpose($M) @ $M¦np.matmul($V, np.transpose($M))¦$M[None] @ $V¦$W @ $W»
np.«dot¦inner¦vdot¦vecdot»(«$M, $V¦$V, $V¦$M, $M¦$S, $V»), np.linalg.multi_dot([$Q, $M, $V]), np.tensordot($M, $V, 1)
np.einsum(«'ij,j', $M, $V¦'i,i->', $V, $V¦'ij->ji', $M¦'ii', $Q¦'...j,j', $M, $V¦'ij,ik->jk', $M, $M¦'ii->i', $Q»)
sparse.csr_array(np.triu(np.ones((3, 4), «float¦int¦bool»))) @ $V
np.linalg.cholesky(«$P¦$P¦$P - 24.1¦np.array([$P, $P])»«¦, upper=True»)
np.linalg.solve($Q, «{_FINITE}¦$Q»), np.linalg.«inv¦det¦slogdet»(«$Q¦$Q¦$Q * [1, 0, 1]»)
np.linalg.«eigvalsh($P)¦eigh($P)[«0¦1»]¦svd($Q)[«0¦1»]¦pinv($Q)¦cond($Q)¦matrix_rank($Q)¦matrix_power($Q, 2)¦lstsq($Q, $Q)[0]¦qr($Q)[1]»
«np.linalg¦linalg».norm($A«¦, 1¦, 2¦, -1¦, 0¦, 3¦, np.inf¦, -np.inf¦, 'fro'¦, 'nuc'»«¦¦, axis=0¦, axis=(0, 1)»{_KEEP})
linalg.cholesky(«$P¦$P - 24.1¦$P + np.triu($Q, 1) / 9»«¦, True¦, lower=False, check_finite=False»)
linalg.cho_solve(linalg.cho_factor($P«¦, lower=True»), «np.asarray($V)[:3]¦$Q»), linalg.cho_factor($P«¦, True»)
linalg.solve_triangular($Q, «np.asarray($V)[:3]¦$Q»«¦, 1¦, 'T'¦, trans='C'»«¦, lower=True»«¦, unit_diagonal=True»)
linalg.solve(«$P¦$P + np.triu($Q, 1) / 9», «np.asarray($V)[:3]¦$Q»«¦, assume_a='pos'¦, assume_a='sym'¦, lower=True»), linalg.«inv¦det»($Q)
special.logsumexp($A{_AXIS}«¦¦, b=$V¦, b=$S»{_KEEP})
special.«softmax¦log_softmax»($A{_AXIS})
special.«expit¦log_expit¦gammaln¦erf¦ndtr¦logit¦log1p¦expm1¦digamma¦i0e¦entr»($A), special.«xlogy¦xlog1py¦betaln¦rel_entr»($A, $A)
special.«factorial($A)¦factorial($I, exact=True)¦comb($A, $A)¦comb($I + 5, $I, exact=True)¦multigammaln($A, 2)¦polygamma(1, $A)»
«np¦integrate».trapezoid($A«¦, $V¦, dx=$S¦, x=$M»«¦, axis=0»), integrate.cumulative_trapezoid($A«¦, $V¦, dx=0.5»«¦, initial=0»)
integrate.simpson(«$V¦$M¦$T»«¦, x=[0, 1, 3, 3.5]¦, dx=$S»«¦, axis=0»)
interpolate.«CubicSpline¦PchipInterpolator¦Akima1DInterpolator»({_SMOOTH}«¦, extrapolate=False¦, extrapolate=True¦, extrapolate='periodic'»)($A)
interpolate.«PPoly¦BPoly»([[1, 2, 0], [0.5, 0, «1¦np.inf»], [3, 1, 2]], «[0, 1, 2, 3]¦[0, 1, 1, 3]¦[3, 2, 1, 0]»«¦, False»)($A)
interpolate.«BSpline.basis_element([-1.25, 0.5, 1, 2.5]¦BSpline([-2, -1, 0, 1, 1, 2, 3, 4], [1, 4, «2¦np.inf», 0.5, 3], 2¦BSpline([0, 1, 2, 3], [1, 2, 5], 0»«¦, extrapolate=False»)($A)
interpolate.«UnivariateSpline¦InterpolatedUnivariateSpline»({_SMOOTH}, k=«1¦3», ext=«0¦1¦2¦3»)($A), interpolate.make_interp_spline({_SMOOTH})($A)
interpolate.splev($A, interpolate.splrep({_SMOOTH})«¦, ext=3¦, 1»)
interpolate.interp1d({_KNOTS}, {_HEIGHTS}«¦¦, 'nearest'¦, 'nearest-up'¦, 'previous'¦, 'next'¦, 'zero'¦, 'slinear'¦, 'cubic'»«¦, bounds_error=False¦, fill_value='extrapolate'¦, bounds_error=False, fill_value=(1, 2)»)($A)
interpolate.interp1d(«{_KNOTS}¦$T», $T[::-1]«¦, bounds_error=False¦, bounds_error=None¦, fill_value='extrapolate'¦, bounds_error=False, fill_value=(1, 2)»)($A)
integrate.quad(lambda t, c: «np.exp(-(t - c) ** 2)¦1 / (1 + c * c + t * t)¦np.exp(-abs(t)) * np.cos(c * t)¦np.exp(-t * t) * (t > c)», «$S¦0¦-np.inf», «$S¦np.inf», args=«$S¦($S,)»«¦, epsabs=1e-3¦, epsrel=1e-4, limit=20»)[0]
c = np.tanh(float($S)); integrate.quad(lambda t: «t ** (0.9 * c)¦np.log(t) * t ** c¦abs(t - abs(c)) ** 0.5¦np.sin(30 * c * t)¦np.exp(-1e4 * (t - c) ** 2)», 0, 1)[0]
c = np.tanh(float($S)); integrate.solve_ivp(lambda t, y, a: «[y[1], -a * y[0]]¦-a * y + t¦c», (0, «2¦3»), [c, 1], t_eval=«[0, 1, 2]¦np.linspace(0.5, 2, 4)», args=«(c,)¦[2]»«¦, rtol=1e-7¦, atol=[1e-3, 1e-8]¦, max_step=0.1»).«y¦t¦success»
stats.«norm¦expon¦cauchy¦laplace¦uniform¦logistic¦halfnorm».«logpdf¦pdf¦cdf¦logcdf¦sf¦logsf¦ppf»($A«¦, $S¦, $V, $S¦, scale=$S»)
stats.«gamma¦t¦lognorm¦chi2¦weibull_min¦invgamma¦pareto¦genextreme¦skewnorm¦vonmises»($S«¦, scale=$S»).«logpdf¦pdf¦cdf¦sf»($A)
stats.«poisson($S)¦bernoulli($S)¦geom($S)¦binom($I + 4, $S)¦nbinom($S, 0.3)¦betabinom(6, $S, 2)».«logpmf¦pmf¦cdf¦logsf¦logcdf»($A)
stats.truncnorm.«logpdf¦logcdf¦logsf¦cdf»($A, $S, «$S¦np.inf»)
stats.multivariate_normal.«logpdf¦pdf»(«{_FINITE}¦$Q», «None¦{_FINITE}», «$P¦$P - 24.1¦$S¦np.asarray($V)[:3]»«¦, allow_singular=True»)
stats.multivariate_normal(«[0, 1, 2]¦{_FINITE}», «$P¦np.eye(3)»).«logpdf¦pdf»({_FINITE})
stats.dirichlet«($V).logpdf(¦($V).pdf(¦.logpdf(alpha=$V, x=¦.pdf(alpha=$V, x=»«special.softmax(np.asarray($V, float))¦np.asarray($V)[:3] / 9»)
stats.multinomial.«logpmf¦pmf»(«[1, 2, 0, 3]¦$V», «6¦$I + 4», special.softmax(np.asarray($V, float)))
stats.gaussian_kde([0.1, 1, 3, 3.2]«¦, weights=[1, 2, 1, 0]¦, bw_method=0.3»)«¦.logpdf¦.pdf»($A)
"""

# These have no rule: the compiler follows NumPy's or SciPy's own code.
FOLLOWED = f"""
np.{_one_of(_FOLLOWED)}($A)
np.{_one_of(_FOLLOWED_OF_TWO)}($A, «$A¦2¦[1, 3]»)
np.«piecewise($V, [np.greater($V, 1)], [np.sqrt, $S])¦apply_along_axis(np.sum, 0, $M)¦take_along_axis($M, np.argmax($M, 0)[None], 0)¦polynomial.«chebyshev.chebval¦legendre.legval¦polynomial.polyval»($A, $V)»
law = stats.«{"¦".join(_LAWS)}»; law.«logpdf¦pdf¦cdf¦logsf»($V, *np.abs(np.asarray($V, float))[: law.numargs] + 0.5)
"""

DRAWS = f"""
rng.{_one_of(_DRAWS)}(«$A¦$S, $A¦size=2¦$S, size=(2, 4)»)
rng.«random¦standard_normal¦standard_exponential¦standard_cauchy»(«¦$I¦(2, $I)»), rng.triangular(0, $S, 4), rng.binomial($I + 9, $S)
rng.integers(«$I¦$I, 9¦$V¦$S, $V»«¦, size=4¦, endpoint=True»)
rng.choice(«$V¦$M¦$I¦$W»«¦, 2¦, (2, 1), False¦, p=special.softmax(np.asarray($V, float))¦, p=[0.5, 0, 0.5, $S * 0]»)
a = «np.array($A)¦list($V)»; rng.shuffle(a); a, rng.permutation(«$A¦$I»)
rng.«dirichlet($V)¦multinomial($I + 5, special.softmax(np.asarray($V, float)))¦multivariate_normal({_FINITE}, $P«¦, 2¦, method='cholesky'»)»
stats.«norm($S, $S)¦gamma($S, scale=2)¦poisson($S)¦expon($V)».rvs(«¦4, »random_state=rng)
«any¦all¦sum»(rng.random() > v for v in $V), np.vectorize(lambda v: v + rng.random())($V)
"""

TEMPLATES = [line for block in (PYTHON, NUMPY, PANDAS, SCIPY, FOLLOWED, DRAWS) for line in block.strip().splitlines()]
