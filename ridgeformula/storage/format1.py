"""The upgrade of a format 1 file to the plain values of format 2.

It imports nothing from the package, so that no change there can alter what an old file means.
"""

from __future__ import annotations

import ast
import re
from math import prod
from typing import Any, TypeAlias

import numpy as np

Node: TypeAlias = dict[str, Any]


def upgrade(record: Node) -> Node:
    """`record` has each of format 1's records as a dict of its fields."""
    setting, axes = record["setting"], record["fit"]["spectrum"]["axes"]
    decomposition = {
        "penalty": _penalty(record),
        "unpenalized": {"singular_values": axes["free"]["d"], "vectors": axes["free"]["right"]},
        "penalized": {
            "singular_values": axes["penalized"]["d"],
            "vectors": axes["penalized"]["right"],
        },
        "overlap": axes["overlap"],
    }
    return {
        "design": _design(setting["design"]),
        "sample": _sample(setting, record["fit"]["spectrum"]["nobs"]),
        "decompositions": [decomposition],
        "fits": [_fit(record)],
    }


def _design(design: Node) -> Node:
    scope = design["scope"]
    return {
        "formula": design["formula"],
        "responses": [
            {"name": design["response_name"], "variable": _variable(design["response"], design)}
        ],
        "offsets": [],
        "variables": [_variable(variable, design) for variable in design["variables"]],
        "terms": _terms(design),
        "coefficient_names": design["names"],
        "intercept": {"position": design["anchor"], "combination": design["constant"]},
        "column_kinds": list(design["kinds"].items()),
        "category_orders": list(design["orders"].items()),
        "constants": [(name, value) for name, value in scope.items() if value is not None],
        "functions": [name for name, value in scope.items() if value is None],
        "array_columns": design["inputs"],
    }


def _variable(variable: Node, design: Node) -> Node:
    operand = variable["factor"]
    plain = isinstance(operand, str)
    return {
        "name": operand if plain else operand["text"],
        "expression": None if plain else _respelt(operand, design),
        "columns": [operand] if plain else list(dict.fromkeys(operand["columns"])),
        "transforms": [list(state.items()) for state in variable["states"]],
        "levels": variable["levels"],
    }


def _terms(design: Node) -> list[Node]:
    names = [name for at, name in enumerate(design["names"]) if at != design["anchor"]]
    terms: list[Node] = []
    end = 0
    for piece in design["pieces"]:
        if "columns" in piece:
            terms.append({"kind": "columns", "columns": piece["columns"]})
            end += len(piece["columns"])
            continue
        end += piece["width"]
        last, parts = names[end - 1] if piece["width"] else "", []
        for at, contrast in zip(piece["variables"], piece["contrasts"], strict=True):
            operand = design["variables"][at]["factor"]
            width = _width(operand, last) if contrast is None else contrast.shape[1]
            parts.append({"variable": at, "width": width, "contrast": contrast})
        if prod(part["width"] for part in parts) - (piece["skipped"] is not None) != piece["width"]:
            raise ValueError(f"{piece['term']} has the wrong width")
        terms.append(
            {"kind": "product", "name": piece["term"], "parts": parts, "omitted": piece["skipped"]}
        )
    return terms


def _width(operand: Node | str, last: str) -> int:
    """Of a numeric variable, from the name of its term's last column, such as ``poly(u, 3)[2]``."""
    if isinstance(operand, str):
        return 1
    found = re.search(rf"(?:^|:){re.escape(operand['text'])}\[(\d+)\](?::|$)", last)
    return int(found[1]) + 1 if found else 1


def _sample(setting: Node, nobs: int) -> Node:
    weights, moments = setting["weights_name"], setting["moments"]
    return {
        "rows": nobs,
        "incomplete_rows": setting["incomplete"],
        "weightless_rows": setting["weightless"],
        "groups": 0,
        "times": 0,
        "responses": 1,
        "roles": [] if weights is None else [("weights", weights)],
        "weighted": setting["weighted"],
        "total_weight": moments["weight"],
        "total_log_weight": setting["log_weight"],
        "spans_constant": setting["layout"]["intercept"],
        "means": moments["mean"][:-1],
        "variances": moments["variance"][:-1],
        "ranges": [],
    }


def _penalty(record: Node) -> Node:
    """Format 1 divided by ``units = scale * sqrt(ratio)``, then rotated each factor's columns."""
    layout, scaling = record["setting"]["layout"], record["fit"]["scaling"]
    free, penalized, units = scaling["free"], scaling["penalized"], scaling["units"]
    ratios = np.where(layout["unpenalized"], 0.0, 1.0)
    ratios[0] = 0.0
    if record["individual"] is not None:
        ratios[penalized] = record["individual"]["ratios"]
    scales, pools = np.zeros(len(units)), np.full(len(units), -1)
    scales[free], scales[penalized] = units[free], units[penalized] / np.sqrt(ratios[penalized])
    contrasts = {factor["start"]: factor["matrix"] for factor in layout["factors"]}
    for number, (start, contrast) in enumerate(contrasts.items()):
        pools[start : start + contrast.shape[1]] = number
    entries, plain = [], np.ones(len(units), bool)
    for rotation in scaling["rotations"]:
        matrix, start = rotation["matrix"], penalized[rotation["start"]]
        at = start + np.arange(len(matrix))
        # The rotation gave orthonormal contrasts over their common scale, which is now kept apart.
        scale = 1 / np.linalg.norm(
            (contrasts[start] - contrasts[start].mean(axis=0)) @ matrix[:, 0]
        )
        scales[at], plain[at] = scales[at] * scale, False
        entries.append((at.repeat(len(at)), np.tile(at, len(at)), matrix.ravel() * scale))
    entries.append((np.flatnonzero(plain), np.flatnonzero(plain), np.ones(plain.sum())))
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    return {
        "standardize": layout["standardize"],
        "origin": scaling["origin"][:-1],
        "recoding": None if plain.all() else {"rows": rows, "columns": columns, "values": values},
        "pools": pools,
        "scales": scales,
        "ratios": ratios,
        "blocks": [],
    }


def _fit(record: Node) -> Node:
    fit, chosen, moments = record["fit"], record["selection"], record["setting"]["moments"]
    ridge, common = _estimate(fit, fit["k"], "posterior"), record["individual"]
    if common is not None:
        own = ridge["covariance"]["error_variance"]
        ridge["covariance"]["error_variance"] = max(own, (own + common["scale"]) / 2)
        ridge["covariance"]["df"] = common["df_interval"]
    return {
        "k": fit["k"],
        "individual": common is not None,
        "response": {
            "mean": float(moments["mean"][-1]),
            "variance": float(moments["variance"][-1]),
        },
        "ridge": ridge,
        "ols": _estimate(fit, 0.0, "nonrobust"),
        "selection": {key: chosen[key] for key in ("method", "settings", "curve", "mse")},
        "assessment": _assessment(chosen["bootstrap"]),
        "durbin_watson": float("nan"),
        "smearing": [],
        "extent": None,
    }


def _estimate(fit: Node, k: float, kind: str) -> Node:
    """With the error variance and the degrees of freedom that format 1 worked out on loading."""
    spectrum, scaling = fit["spectrum"], fit["scaling"]
    coordinates = np.concatenate([spectrum["free_y"], spectrum["c"]])
    distinct = spectrum["nobs"] - spectrum["repeats"]
    ols_df, k = max(distinct - len(coordinates), 0), min(k, 1e300)
    shrinkage = k / (spectrum["axes"]["penalized"]["d"] ** 2 + k)
    rss, df_resid = (
        spectrum["ols_rss"] + shrinkage**2 @ spectrum["c"] ** 2,
        ols_df + shrinkage.sum(),
    )
    variance = df = np.nan
    if df_resid:
        variance = rss / df_resid * distinct / spectrum["nobs"]
        df = 1 / (ols_df / df_resid / df_resid + ((shrinkage / df_resid) ** 2).sum())
    return {
        "spectrum": {
            "decomposition": 0,
            "baseline": float(scaling["origin"][-1]) if scaling["intercept"] else 0.0,
            "coordinates": coordinates,
            "ols_rss": spectrum["ols_rss"],
            "copied_rows": spectrum["repeats"],
        },
        "covariance": {
            "kind": kind,
            "error_variance": float(variance),
            "df": float(df if kind == "posterior" else ols_df),
            "widened_for_copies": False,
            "meat": None,
            "lost_directions": None,
            "lags": 0,
        },
    }


def _assessment(bootstrap: Node | None) -> Node:
    if bootstrap is None:
        return {"available": False, "reason": "The model had too few rows for a bootstrap."}
    return {
        "available": True,
        "splits": f"random, {bootstrap['n_train']:,} to train",
        "df": None,
        "msep": bootstrap["msep"],
        "curve": bootstrap["curve"],
        "best_ks": bootstrap["ks"],
    }


# Some built-in functions had NumPy's or pandas' meaning in format 1, and now have R's. An
# expression that uses one is spelt anew, so that it computes what it did.

_FROM_NUMPY = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor", "sign")
_CHANGED = re.compile(
    r"[=!]=|\b(?:round|pmax|pmin|maximum|minimum|cut|factor|isin|ifelse)\("
    rf"|\b(?:{'|'.join(_FROM_NUMPY)})\(.*,"
)
_WORD = re.compile(
    r"""(?P<string>[rRuU]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))|`(?P<quoted>[^`]*)`"""
    r"""|\d[\w.]*|(?P<name>[^\W\d]\w*(?:\.\w*)*)(?P<after>\s*(?:\(|=(?!=)))?|\^"""
)
_NO_TEXT = "\uffff"  # not a character, so no text equals it
_KEEPING_KIND = ("I", "c", "ifelse", "np.where")
_MAKING_LABELS = ("C", "factor", "as__factor", "relevel", "cut")


def _respelt(operand: Node, design: Node) -> str:
    if not _CHANGED.search(operand["text"]):
        return operand["text"]

    def as_python(word: re.Match[str]) -> str:
        if word["quoted"] is not None:
            return f"Q({word['quoted']!r})"
        if word["name"] in operand["columns"] and not word["after"]:
            return f"Q({word['name']!r})"
        if word["name"] == "as.factor":
            return word[0].replace(".", "__")
        return "**" if word[0] == "^" else word[0]

    tree = ast.parse(_WORD.sub(as_python, operand["text"]), mode="eval")
    tree = _Respelling(design["kinds"], design["scope"]).visit(tree)
    return ast.unparse(tree).replace("as__factor(", "as.factor(")


def _code(template: str, *parts: ast.expr) -> ast.expr:
    code = template.format(*(f"({ast.unparse(part)})" for part in parts))
    return ast.parse(code, mode="eval").body


def _ignoring(out: ast.expr, value: ast.expr) -> ast.expr:
    """NumPy's out= only received the value. It stays, for its columns and its transforms."""
    return _code("np.maximum({}, np.fmin({}, -np.inf))", value, out)


class _Respelling(ast.NodeTransformer):
    def __init__(self, kinds: dict[str, str], scope: Node) -> None:
        self.kinds, self.scope = kinds, scope

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """Text equalled only text, and a number only a number."""
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], ast.Eq | ast.NotEq):
            return node
        left, right, equal = node.left, node.comparators[0], isinstance(node.ops[0], ast.Eq)
        if isinstance(left, ast.Constant | ast.Name):
            left, right = right, left
        constant = isinstance(right, ast.Constant | ast.Name)
        if constant and self._is_of_objects(left):
            return _code("np.equal({}, {})" if equal else "np.not_equal({}, {})", left, right)
        sides = {self._kind(side): side for side in (left, right)}
        if set(sides) != {"number", "text"}:
            return node
        test, join = ("==", "|") if equal else ("!=", "&")
        tests = {
            side: _code(f"{{}} {test} {'np.nan' if kind == 'number' else repr(_NO_TEXT)}", side)
            for kind, side in sides.items()
        }
        return tests[left] if constant else _code(f"{{}} {join} {{}}", *tests.values())

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name in self.scope:  # the user's own
            return node

        def arguments(*names: str) -> dict[str, ast.expr]:
            named = {str(keyword.arg): keyword.value for keyword in node.keywords}
            return dict(zip(names, node.args, strict=False)) | named

        match name:
            case "round":
                return _code("np.round(+{}" + ", {}" * (len(node.args) - 1) + ")", *node.args)
            case "pmax" | "pmin" | "np.maximum" | "np.minimum":
                given = arguments("a", "b", "out")
                function = "np.maximum" if "max" in name else "np.minimum"
                both = _code(function + "({}, {})", given["a"], given["b"])
                return _ignoring(given["out"], both) if "out" in given else both
            case "cut":
                given = arguments("x", "breaks", "labels", "right")
                x = given.pop("x")
                cut = ast.Call(node.func, [x], [ast.keyword(*item) for item in given.items()])
                return _code("{} - 1", cut) if self._is_false(given.get("labels")) else cut
            case "factor" | "as__factor":
                given = arguments("x", "levels")
                if "levels" in given and "C" not in self.scope:  # other values were an error
                    return _code("C({}, levels={})", given["x"], given["levels"])
            case "isin":
                given = arguments("x", "values")
                return self._isin(given["x"], given["values"]) or node
            case _ if name in _FROM_NUMPY and len(node.args) == 2:
                return _ignoring(node.args[1], ast.Call(node.func, node.args[:1], []))
            case "ifelse":
                given = arguments("test", "yes", "no")
                if {self._kind(given["yes"]), self._kind(given["no"])} == {"number", "text"}:
                    return _code("np.where({}, {}, {})", given["test"], given["yes"], given["no"])
        return node

    def _isin(self, x: ast.expr, values: ast.expr) -> ast.expr | None:
        items = getattr(values, "elts", None) or getattr(values, "args", [values])
        if self._is_of_objects(x) and items and all(isinstance(i, ast.Constant) for i in items):
            wanted = np.array([ast.literal_eval(item) for item in items]).tolist()
            if len(wanted) <= 50 and any(re.fullmatch(r"[-\d.]+", str(v)) for v in wanted):
                tests = " | ".join(["np.equal({}, {})"] * len(wanted))
                return _code(tests, *(part for v in wanted for part in (x, ast.Constant(v))))
        if {self._kind(x), self._kind(values)} in ({"number", "text"}, {"date", "text"}):
            return _code("isin({}, [])", x)
        return None

    def _is_of_objects(self, node: ast.expr) -> bool:
        """A column of the kind "text" may hold intervals too, or numbers among the text."""
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else None
        if name == "cut":
            return name not in self.scope
        return name == "Q" and self._kind(node) == "text"

    def _is_false(self, node: ast.expr | None) -> bool:
        if isinstance(node, ast.Name):
            return self.scope.get(node.id, node.id != "FALSE") is False
        return isinstance(node, ast.Constant) and node.value is False

    def _kind(self, node: ast.expr) -> str | None:
        """Whether a part holds "number" or "text", where its spelling tells."""
        match node:
            case ast.Constant(value):
                return _kind_of(value)
            case ast.Name(name):
                return _kind_of(self.scope.get(name, 1))
            case ast.Call(ast.Name("Q"), [ast.Constant(column)]):
                kind = self.kinds.get(str(column))
                return "number" if kind == "boolean" else kind
            case ast.List(parts) | ast.Tuple(parts):
                return _common({self._kind(part) for part in parts})
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return _common({self._kind(left), self._kind(right)})
            case ast.Call(function, parts):
                name = ast.unparse(function)
                if name in self.scope or name in _MAKING_LABELS:
                    return None
                if name in _KEEPING_KIND:
                    values = parts if name in ("I", "c") else parts[1:]
                    return _common({self._kind(part) for part in values})
        return "number"


def _kind_of(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        return _common(set(map(_kind_of, value)))
    return None if value is None else "text" if isinstance(value, str) else "number"


def _common(kinds: set[str | None]) -> str | None:
    """NumPy made text of numbers that stood beside text."""
    return "text" if "text" in kinds else "number" if kinds == {"number"} else None
