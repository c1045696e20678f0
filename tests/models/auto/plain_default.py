"""The default classifier in plain NumPy. `classify` gives probabilities and typicalities."""

import numpy as np

SHRINKAGES = [0.95, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]
POOLINGS = [0.8, 0.4, 0.1, 0.02]


def within(X, y, centre=np.mean):
    return X - np.array([centre(X[y == k], axis=0) for k in range(y.max() + 1)])[y]


def scaled(X, y, rows, eased=True):
    """`rows`, with each column on the scale that makes the classes of X likeliest."""
    positive, y = np.where(X > 0, X, np.nan), y * (len(X) > X.shape[1])
    knees = np.nanmin(positive, axis=0) / 2
    r = np.abs(X) / knees
    forms = [(r, r**0), (2 * r**0.5, r.clip(1) ** 0.5), (np.arcsinh(r), np.hypot(1, r))]
    costs = [len(X) * np.log(within(z, y).std(0)) + np.log(steps).sum(0) for z, steps in forms]
    kinds = np.argmin([costs[0] - 0.5, *costs[1:]], axis=0) * (X.min(0) >= 0)
    knees = np.exp(np.nanmean(np.log(positive), axis=0)) / 2 if eased else knees
    return np.choose(kinds, [rows, np.sign(rows) * np.abs(rows) ** 0.5, np.arcsinh(rows / knees)])


def strays(X, y):
    gaps = np.abs(within(scaled(X, y, X, eased=False), y, np.median))
    squares = ((gaps / np.quantile(gaps, 0.9, axis=0, method="midpoint")) ** 2).sum(1)
    excess = within(np.log(squares), y, np.median)
    far = excess > 5 * 1.4826 * np.median(np.abs(excess[excess != 0]))
    return far & (far.sum() <= max(2, 0.02 * len(X)))


def gaussians(Z, y, p, s):
    """Each class's mean, inverse covariance, shrinkage and floor, and each row's weight in it."""
    f, D, own = np.bincount(y) - 1, within(Z[: len(y)], y), np.eye(y.max() + 1)[y].T
    for k, p_k in enumerate(p * f.mean() / (p * f.mean() + (1 - p) * f)):
        weights = p_k / f.sum() + own[k] * (1 - p_k) / f[k]
        B = D.T * weights @ D
        floor = p_k * s * B.diagonal().mean()
        P = np.linalg.inv((1 - p_k * s) * B + floor * np.eye(len(B)))
        yield Z[: len(y)][y == k].mean(0), P, p_k * s, floor, weights


def left_out(Z, y, p, s):
    """D^2 and log determinants, as classes by rows. The references come first, each left out."""
    n, found = np.bincount(y)[y], []
    D, stretch = within(Z[: len(y)], y), n / (n - 1)
    for k, (mean, P, s_k, _, weights) in enumerate(gaussians(Z, y, p, s)):
        E, gains, slack = Z - mean, (1 - s_k) * weights * stretch, np.ones(len(Z))
        E[: len(y)] *= np.where(y == k, stretch, 1)[:, None]
        squares, slack[: len(y)] = np.vecdot(E @ P, E), 1 - gains * np.vecdot(D @ P, D)
        squares[: len(y)] += gains * np.vecdot(E[: len(y)] @ P, D) ** 2 / slack[: len(y)]
        found.append((squares, np.log(slack) - np.linalg.slogdet(P)[1]))
    return np.array(found).swapaxes(0, 1)


def tuned(loss, poolings):
    best, last = min(((1, s) for s in SHRINKAGES), key=loss), None
    for p in poolings:
        if loss((p, best[1])) >= loss(best):
            break
        best = p, best[1]
    while best != last:
        last, at = best, SHRINKAGES.index(best[1])
        best = min(best, *((best[0], s) for s in SHRINKAGES[max(at - 1, 0) : at + 2]), key=loss)
    return best


def confusion(scores, y, priors):
    """Brier's score of each left-out row's class against its nearest rival, at the best slope."""
    scores, own = scores[:, : len(y)] + np.log(priors)[:, None], np.eye(len(priors))[y].T > 0
    margins = scores[y, range(len(y))] - np.where(own, -np.inf, scores).max(0)
    margins = 3.0 ** np.arange(-1, 8)[:, None] * margins / np.median(np.abs(margins))
    return ((1 + np.exp(margins.clip(-40, 40))) ** -2).sum(1).min().round(9)


def calibrated(scores, y, priors, knee=1):
    """Brier's score of the left-out rows, and the new rows' probabilities."""
    lags, truth = scores.max(0) - scores, np.eye(len(priors))[y].T
    lead, low, high = np.median(np.sort(lags, 0)[1, : len(y)]), 1e-6, 1e6
    lags = knee * np.arcsinh(lags / lead / knee)
    for _ in range(50):  # Bisection, for the slope with the greatest posterior density.
        odds = priors[:, None] * np.exp(-(slope := (low * high) ** 0.5) * lags)
        errors = (odds / odds.sum(0))[:, : len(y)] - truth
        is_low = (errors * lags[:, : len(y)]).sum() > 3 / (10 + slope)
        low, high = (slope, high) if is_low else (low, slope)
    return (errors**2).sum(), (odds / odds.sum(0))[:, len(y) :]


def discriminant(V, y, poolings):
    """Also gives the weighted columns, for the curves."""
    (n, d), rivals, priors = V[: len(y)].shape, y.max(), np.bincount(y) / len(y)
    X, scarcity = V[:n], min(1, 2 * d / n)
    rarity = scarcity * np.log(d) / 2
    chance = (rivals + 2 * (rivals * rarity) ** 0.5 + 2 * rarity) / (n - 1)
    R = (1 - within(X, y).var(0) / X.var(0) - chance).clip(0) / (1 - chance)
    piles = np.max([(end == X).sum(0) for end in (X.min(0), X.max(0))], axis=0)
    Z = V / (X.var(0) * (1.001 - R) * (n / (n + 1 - piles)) ** scarcity) ** 0.5
    weighted = Z * (R + 0.5 * (R.mean() + rivals / n)) ** 0.5
    Z = weighted if d > n else Z
    best = tuned(lambda ps: confusion(-left_out(Z, y, *ps).sum(0) / 2, y, priors), poolings)
    return *calibrated(-left_out(Z, y, *best).sum(0) / 2, y, priors), best[0], weighted


def curve(U, y, norm, kernel):
    """Kernel ridge regression on prototypes, with distances in this norm."""
    n, Y, found, even = len(y), np.eye(y.max() + 1)[y], [], np.ones(y.max() + 1)
    seeds = U[np.linspace(0, n - 1, min(300, n)).round().astype(int)]
    trios = [((U[:n] - seed) ** 2).sum(1).round(9).argsort(stable=True)[:3] for seed in seeds]
    prototypes = U[np.unique(np.sort(trios), axis=0)].mean(1)
    r = np.array([np.linalg.norm(prototypes - u, norm, axis=1) for u in [*U, *prototypes]])
    K, P = np.split(kernel(r / np.median(r[: n : 1 + n // 50])), [len(U)])
    K = K - K[:n].mean(0)
    for ridge in (0.3, 0.03):
        H = K @ np.linalg.solve(K[:n].T @ K[:n] + ridge * P, K[:n].T) + 1 / n
        found.append(H @ Y)
        found[-1][:n] = Y - (Y - found[-1][:n]) / (1 - H.diagonal()[:, None])
    return calibrated(min(found, key=lambda f: confusion(f.T, y, even)).T, y, even, knee=8)


def boundaries(X, y, rows):
    """Each one's Brier's score and probabilities, the simplest first."""
    views = [rows] + [Z for Z in [scaled(X, y, rows)] if (rows != Z).any()]
    yield from (linear := [discriminant(V, y, []) for V in views])
    *_, pooling, W = best = discriminant(views[np.argmin([b[0] for b in linear])], y, POOLINGS)
    yield from [best] * (pooling < 1)
    if (n := len(y)) > W.shape[1] / 2:
        P = next(gaussians(W, y, 1, min(1, 2 * W.shape[1] / n)))[1]
        yield curve(W @ np.linalg.cholesky(P), y, 2, lambda r: (1 + r) * np.exp(-r))
        W, edges = W[:, (-W[:n].std(0)).round(9).argsort(stable=True)[:64]], np.linspace(-1, 1, 257)
        Z = (W - W[:n].mean(0)) / (W[:n].std(0) + np.abs(W - W[:n].mean(0)))
        ranks = [np.interp(z, edges, (z[:n, None] < edges).mean(0)) for z in Z.T]
        yield curve(np.transpose(ranks) * W[:n].std(0), y, 1, lambda r: np.exp(-r))


def distances(Z, y, p, s):
    """D^2 as classes by rows. A reference's is from its own class without it."""
    n, f, sizes = len(y), len(y) - y.max() - 1, np.bincount(y)[y]
    Z = Z / (within(Z[:n], y).std(0) * (n / f) ** 0.5)
    D = within(Z[:n], y) * (sizes / (sizes - 1))[:, None] ** 0.5
    for mean, P, s_k, floor, w in gaussians(Z, y, p, s):
        slack = 1 - (1 - s_k) * w * np.vecdot(D @ P, D)
        # The row also leaves each column's variance, and so changes the floor in that column.
        rest = (1 - w * (D**2).mean(1) * s_k / floor) / (1 - w) / (f - D**2).mean(1)
        changes = floor * (1 / ((f - D**2) * rest[:, None]) - 1)
        own = np.vecdot(D @ P, D) / slack + np.vecdot((D @ P) ** 2, changes) / slack**2
        yield np.append(own * (1 + 1 / sizes), np.vecdot((Z[n:] - mean) @ P, Z[n:] - mean))


def typicality(Z, y):
    def misfit(ps):
        squares, volumes = left_out(Z[:n] / within(Z[:n], y).std(0), y, *ps)[:, y, range(n)]
        return np.mean(volumes + d * np.log(squares)) + np.log(within(np.log(squares), y).var())

    def standard(M):
        M = M - (np.bincount(y, M[y, range(n)]) / (f + 1))[:, None]
        return M / M[y, range(n)].std()

    def residual(x, effect, f):
        return (x - effect * np.where(effect > 0, 1, f / (f + 8))) / (1 + 8 / f.clip(3)) ** 0.5

    (n, d), f = Z[: len(y)].shape, np.bincount(y) - 1
    p, s = tuned(misfit, POOLINGS)
    squares, (overall,) = np.array([*distances(Z, y, p, s)]), distances(Z, 0 * y, 1, s)
    a, spread = np.log(8 + squares), within(np.log(8 + squares[y, range(n)]), y).std()
    summed = standard(standard(a) + standard(a - np.log(8 + overall)))
    equivalent = np.exp(a + (summed - standard(a)) * spread) - 8
    S = np.log(np.maximum(squares, np.exp(spread) * equivalent))
    S -= S[y, range(n)].mean()
    effects = np.bincount(y, own := S[y, range(n)]) / (f + 1)
    held = residual(own, effects[y] - (own - effects[y]) / f[y], f[y] - 1)
    unit, new = np.average(held**2, 0, w := (f / (f + 1))[y]), residual(S[:, n:].T, effects, f)
    held, ranks = np.sort(held), w[held.argsort()][::-1].cumsum()[::-1]
    last = (ranks >= max(0.15 * ranks[0], ranks[0] ** 0.5)).sum() - 2
    k, total = ranks[last + 1] + 2, np.diff(held[last:]) @ ranks[last + 1 :] + 2 * 0.5 * unit**0.5
    tail = (1 + (new - held[last]).clip(0) / total) ** -k
    kept = np.linspace(0, last, 100).round().astype(int)
    return np.interp(new, held[kept], ranks[kept] / (ranks[0] + 1), left=1) * tail


def inside_fences(X, new):
    (low, second, *_, before, high), mean, unit = np.sort(X, 0), X.mean(0), X.std(0)
    beyond = np.maximum((second - X) / (high - second), (X - before) / (before - low)).max(1)
    tail = np.log1p(np.sort(beyond)[::-1][: int(len(X) ** 0.5) + 1].clip(0))
    reach = np.expm1(tail[-1] + (np.median(tail) - tail[-1]) * np.log2(len(tail) / len(X) / 1e-3))
    widths = (np.where(new < mean, mean - low, high - mean) + max(10, reach) * (high - low)) / unit
    return (np.abs(new - mean) / unit <= 1.25 ** np.ceil(np.emath.logn(1.25, widths))).all(1)


def classify(X, y, new):
    """X holds the references, and y numbers their classes from 0."""
    X, y = X[~strays(X, y)], y[~strays(X, y)]
    order = (((X - X.mean(0)) / X.std(0)) ** 2).sum(1).argsort()
    X, y, rows = X[order], y[order], np.vstack([X[order], new])
    losses, chances = map(np.array, zip(*(b[:2] for b in boundaries(X, y, rows)), strict=True))
    shares = np.exp((losses.min() - losses) / (losses.min() + 1) ** 0.5)
    shares *= shares >= 0.1 * shares.sum()
    shares = np.eye(len(losses))[(losses < 0.5).argmax()] if losses.min() < 0.5 else shares
    typicalities = typicality(scaled(X, y, rows), y) * inside_fences(X, new)[:, None]
    return np.average(chances, 0, shares).T, typicalities
