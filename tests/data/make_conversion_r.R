# Fitted values of MASS and glmnet on mtcars, each given the formula in its usual way.
#   Rscript tests/data/make_conversion_r.R > tests/data/conversion_r.json
suppressMessages({library(MASS); library(glmnet)})
cars <- transform(mtcars, one = 1, rare = as.numeric(carb == 8))
formulas <- c(
  "mpg ~ wt + hp + am", "mpg ~ wt + hp - 1", "mpg ~ wt + rare", "mpg ~ wt + one + hp",
  "mpg ~ wt + factor(am)", "mpg ~ factor(cyl) + wt", "mpg ~ factor(cyl) + wt - 1",
  "mpg ~ factor(am):factor(vs)", "mpg ~ factor(am) * factor(vs)", "mpg ~ factor(am) / factor(vs)",
  "mpg ~ factor(cyl) * wt", "mpg ~ factor(cyl):wt", "mpg ~ factor(cyl):wt - 1",
  "mpg ~ wt + factor(cyl):wt", "mpg ~ wt:hp + wt:factor(cyl)", "mpg ~ wt:factor(cyl) + wt:hp",
  "mpg ~ wt:factor(am) + wt:factor(cyl)", "mpg ~ poly(wt, 2) + log(hp)",
  "mpg ~ wt + hp + offset(qsec)"
)
numbers <- function(x) {
  if (is.null(x)) "null" else paste0("[", paste(sprintf("%.10g", x), collapse = ","), "]")
}
parts <- function(text) {
  frame <- model.frame(as.formula(text), cars)
  offset <- model.offset(frame)
  list(x = model.matrix(terms(frame), frame), offset = if (is.null(offset)) rep(0, 32) else offset)
}
with_mass <- function(text) {
  fit <- tryCatch(lm.ridge(as.formula(text), cars, lambda = 3), error = function(e) NULL)
  if (!is.null(fit)) parts(text)$x %*% coef(fit) + parts(text)$offset
}
with_glmnet <- function(text, ...) {
  given <- parts(text)
  intercept <- "(Intercept)" %in% colnames(given$x)
  x <- if (intercept) given$x[, -1] else given$x
  fit <- glmnet(x, cars$mpg, alpha = 0, lambda = 3, offset = given$offset, intercept = intercept,
                thresh = 1e-22, maxit = 1e7, ...)
  predict(fit, x, newoffset = given$offset)
}
cases <- vapply(formulas, function(text) sprintf(
  '"%s": {"mass": %s, "glmnet": %s, "unscaled": %s, "weighted": %s}', text,
  numbers(with_mass(text)), numbers(with_glmnet(text)),
  numbers(with_glmnet(text, standardize = FALSE)),
  numbers(with_glmnet(text, weights = rep(c(1, 0, 3, 2), 8)))
), "")
factors <- c(
  constant = numbers(with_glmnet("mpg ~ wt + one + hp + qsec", penalty.factor = c(0, 5, 2, 1))),
  factor = numbers(with_glmnet("mpg ~ factor(cyl) + wt + hp", penalty.factor = c(0, 0, 1, 1)))
)
cat('{"formulas": {\n', paste(cases, collapse = ",\n"), '},\n"penalty.factor": {\n',
    paste0('"', names(factors), '": ', factors, collapse = ",\n"), "}}\n", sep = "")
