"""Fits from the plain values of format 3, with every shape checked against the design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ridgeformula.core.arrays import Sparse
from ridgeformula.core.decomposition import SVD
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.moments import Moments
from ridgeformula.core.penalty import Penalty, Standardize
from ridgeformula.core.spectrum import PrincipalAxes, Spectrum
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.covariance import Classical, Covariance, Posterior
from ridgeformula.inference.limits import Limits
from ridgeformula.inference.retransformation import transform_of
from ridgeformula.inference.sandwich import SANDWICHES, OLSFit, Sandwich
from ridgeformula.record import DataSummary, Record
from ridgeformula.resampling.assessment import SavedAssessment
from ridgeformula.resampling.curves import Curve
from ridgeformula.selection.base import Selection
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.storage.bounds import read_bounds
from ridgeformula.storage.debiased import read_debiased
from ridgeformula.storage.family import read_goodness, read_scores
from ridgeformula.storage.fields import POSITIVE, Field
from ridgeformula.storage.smooths import read_smooths
from ridgeformula.storage.spec import read_design
from ridgeformula.storage.spread import read_spread
from ridgeformula.training import SavedTraining

Decompositions = list[tuple[Penalty, PrincipalAxes]]
_OF_OLS: dict[str, type[Covariance]] = {Classical.name: Classical, **SANDWICHES}
_STANDARDIZE: tuple[Standardize, ...] = (True, "columns", False)


def read_records(results: Field, namespace: Mapping[str, object]) -> list[Record]:
    design = read_design(results["design"], namespace)
    data, nobs = _sample(results["sample"], design), results["sample"]["rows"].integer(1)
    shared = [_decomposition(item, design) for item in results["decompositions"].items()]
    return [
        _record(item, design.only(slice(at, at + 1)), data, nobs, shared)
        for at, item in enumerate(results["fits"].items(len(design.responses)))
    ]


def _sample(field: Field, design: DesignSpec) -> DataSummary:
    """With no moments of a response yet."""
    nobs, roles = field["rows"].integer(1), field["roles"].mapping(Field.text)
    field["roles"].require(set(roles) <= {"weights", "groups", "time"}, "has an unknown role")
    ranges = field["ranges"].mapping(_pair)
    field["ranges"].require(all(low <= high for low, high in ranges.values()), "are reversed")
    moments = Moments(
        field["total_weight"].number(POSITIVE),
        field["means"].floats(design.width),
        field["variances"].floats(design.width, least=0),
        np.zeros(0),
        np.zeros(0),
    )
    return DataSummary(
        moments=moments,
        weighted=field["weighted"].flag(),
        roles=roles,
        log_weight=field["total_log_weight"].number(),
        incomplete=field["incomplete_rows"].integer(),
        weightless=field["weightless_rows"].integer(),
        has_constant=field["spans_constant"].flag(),
        n_groups=field["groups"].integer(most=nobs),
        n_times=field["times"].integer(most=nobs),
        n_responses=field["responses"].integer(len(design.responses)),
        ranges=ranges,
        limits=field["limits"].optional(lambda limits: _limits(limits, design)),
    )


def _limits(field: Field, design: DesignSpec) -> Limits:
    names = [name.text() for name in field["names"].items()]
    field.require(names and set(names) <= set(design.columns), "does not suit the columns")
    low, high = (
        field[key].floats(len(names), least=-np.inf, most=np.inf) for key in ("low", "high")
    )
    field.require((low <= high).all(), "are reversed")
    return Limits(names, low, high)


def _pair(field: Field) -> tuple[float, float]:
    first, second = (item.number(most=np.inf, nan=True) for item in field.items(2))
    return first, second


def _decomposition(field: Field, design: DesignSpec) -> tuple[Penalty, PrincipalAxes]:
    penalty = _penalty(field["penalty"], design)
    base = _svd(field["unpenalized"], len(penalty.unpenalized))
    rest = _svd(field["penalized"], len(penalty.penalized))
    overlap = field["overlap"].floats(len(base.d), len(penalty.penalized))
    return penalty, PrincipalAxes(base, overlap, rest)


def _svd(field: Field, n_columns: int) -> SVD:
    d = field["singular_values"].floats(None, least=POSITIVE)
    field.require(len(d) <= n_columns, "has more axes than columns")
    return SVD(d, None, field["vectors"].floats(n_columns, len(d)))


def _penalty(field: Field, design: DesignSpec) -> Penalty:
    width = design.width
    return Penalty(
        intercept=design.anchor is not None,
        standardize=field["standardize"].choice(_STANDARDIZE),
        origin=field["origin"].floats(width),
        recoding=field["recoding"].optional(lambda entries: _recoding(entries, width)),
        pool=field["pools"].integers(width, least=-1, most=width),
        scale=field["scales"].floats(width, least=0),
        ratio=field["ratios"].floats(width, least=0, most=np.inf),
        blocks=field["blocks"].mapping(lambda at: at.integers(None, least=1, most=width - 1)),
        smooths=read_smooths(field, width),
    )


def _recoding(field: Field, width: int) -> Sparse:
    from scipy.sparse import csr_array

    values = field["values"].floats(None)
    rows, columns = (
        field[key].integers(len(values), most=width - 1) for key in ("rows", "columns")
    )
    return csr_array((values, (rows, columns)), (width, width))


def _record(
    field: Field, design: DesignSpec, data: DataSummary, nobs: int, shared: Decompositions
) -> Record:
    k, chosen = field["k"].number(0, np.inf), field["selection"]
    moments = replace(
        data.moments,
        y_mean=np.array([field["response"]["mean"].number()]),
        y_variance=np.array([field["response"]["variance"].number(0)]),
    )
    smearing = field["smearing"].mapping(lambda mean: mean.number(-np.inf, np.inf, nan=True))
    if smearing:
        transform = transform_of(design)
        field["smearing"].require(
            transform and list(smearing) == transform.moment_names, "does not suit y"
        )
    fit, errors = (
        _estimate(field["ridge"]["estimate"], k, nobs, shared),
        field["ridge"]["covariance"],
    )
    fit = replace(fit, bounds=read_bounds(field["bounds"], fit.coefficients))
    ols = _estimate(field["ols"]["estimate"], 0.0, nobs, shared)
    record = Record(
        design=design,
        data=replace(data, moments=moments),
        fit=fit,
        selection=Selection(
            k,
            chosen["method"].text(),
            chosen["settings"].text(),
            chosen["curve"].optional(_curve),
            chosen["mse"].optional(lambda mse: mse.number(-np.inf, np.inf, nan=True)),
        ),
        individual=field["individual"].flag(),
        assessment=_assessment(field["assessment"]),
        rows=SavedTraining(
            covariance=_covariance(errors, fit, shared, {Posterior.name: Posterior}),
            ols=OLSFit(ols, _covariance(field["ols"]["covariance"], ols, shared, _OF_OLS)),
            durbin_watson=field["durbin_watson"].number(0, nan=True),
            debiased=read_debiased(field["debiased"], design, ols.penalty),
            smearing=smearing,
            extent=field["extent"].optional(_pair),
            spread=field["spread"].optional(read_spread),
            two_valued=field["two_valued"].flag(),
        ),
    )
    own = field["family"]
    own.require((own.value is None) == (design.family is None), "does not suit the design")
    return record if design.family is None else _with_family(own, record, shared)


def _with_family(field: Field, record: Record, shared: Decompositions) -> Record:
    assert isinstance(record.rows, SavedTraining)
    geometry, why_not = field["geometry"], field["why_no_tests"].text()
    penalty, axes = shared[geometry["decomposition"].integer(most=len(shared) - 1)]
    rows = replace(
        record.rows,
        ols=OLSFit(replace(record.ols.fit, reweighted=not why_not), record.ols_covariance, why_not),
        goodness=read_goodness(field["goodness"], record.design.width),
        geometry=CovarianceFactor(penalty, axes, geometry["k"].number(0, np.inf)),
        scores=None if record.why_unassessed else read_scores(field["scores"]),
    )
    return replace(record, fit=replace(record.fit, reweighted=True), rows=rows)


def _estimate(field: Field, k: float, nobs: int, shared: Decompositions) -> Estimate:
    penalty, axes = shared[field["decomposition"].integer(most=len(shared) - 1)]
    factor = CovarianceFactor(penalty, axes, k, field["inflation"].number(1))
    nobs, baseline = field["rows"].integer(factor.rank, nobs), field["baseline"].number()
    response, m = field["least_squares"], len(axes.unpenalized.d)
    coordinates, rss = response["coordinates"].floats(factor.rank), response["ols_rss"].number(0)
    spectrum = Spectrum(axes, baseline, coordinates[:m], coordinates[m:], rss, nobs)
    coefficients = field["coefficients"].optional(lambda given: given.floats(len(penalty.scale)))
    if coefficients is None:  # older formats have only the spectrum
        coefficients = LeastSquares(penalty, spectrum).path(np.array([k]))[:, 0]
    df_resid = field["df_resid"].number(0)
    return Estimate(
        coefficients=coefficients,
        baseline=baseline,
        nobs=nobs,
        copies=field["copied_rows"].integer(most=nobs - 1),
        edf=field["edf"].number(0),
        df_resid=df_resid,
        deviance=field["deviance"].number(0),
        dispersion=field["dispersion"].number(0, nan=not df_resid),
        df_dispersion=field["df_dispersion"].number(0, np.inf, nan=not df_resid),
        factor=factor,
        spectrum=spectrum,
    )


def _covariance(
    field: Field, fit: Estimate, shared: Decompositions, kinds: Mapping[str, type[Covariance]]
) -> Covariance:
    penalty, axes = shared[field["decomposition"].integer(most=len(shared) - 1)]
    factor = replace(fit.factor, penalty=penalty, axes=axes)
    kind, rank, saturated = kinds[field["kind"].choice(kinds)], factor.rank, not fit.df_resid
    scale = field["error_variance"].number(0, nan=saturated)
    df = field["df"].number(0, np.inf, nan=saturated)
    meat, lost = (
        field[key].optional(lambda root: root.floats(rank, None))
        for key in ("meat", "lost_directions")
    )
    lags, unit = field["lags"].integer(most=fit.nobs), field["unit"].text()
    prior = field["prior_variance"].optional(lambda variance: variance.number(0))
    gap = field["gap"].optional(lambda gap: gap.floats(len(penalty.scale)))
    if kind is Posterior:
        return Posterior(replace(factor, prior=prior, meat=meat), scale, df, gap)
    has_meat = issubclass(kind, Sandwich) and not saturated
    field["meat"].require(has_meat == (meat is not None), "does not suit its kind")
    if issubclass(kind, Sandwich):
        meat = np.zeros((rank, 0)) if meat is None else meat
        return kind(factor, scale, df, meat, lost, lags, unit)
    return kind(factor, scale, df)


def _assessment(field: Field) -> SavedAssessment | str:
    if not field["available"].flag():
        return field["reason"].text()
    return SavedAssessment(
        splits=field["splits"].text(),
        df=field["df"].optional(lambda df: df.number(0, np.inf)),
        msep=field["msep"].number(0, np.inf, nan=True),
        curve=_curve(field["curve"]),
        ks=field["best_ks"].floats(None, None, least=0, most=np.inf),
        yardstick=field["yardstick"].number(POSITIVE),
    )


def _curve(field: Field) -> Curve:
    ks = field["ks"].floats(None, least=0, most=np.inf)

    def values(part: Field) -> np.ndarray:
        return part.floats(len(ks), least=-np.inf, most=np.inf, nan=True)

    return Curve(
        field["name"].text(), ks, values(field["scores"]), field["errors"].optional(values)
    )
