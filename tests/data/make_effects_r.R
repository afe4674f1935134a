# Writes effects_r.json: effects and contrasts from mgcv. Run it in this folder.
library(mgcv)
library(splines)
wages <- read.csv("../../datasets/wages.csv", stringsAsFactors = TRUE)[1:400, ]
wages$w <- 1 + seq_len(400) %% 3
terms <- delete.response(terms(model.frame(
  ~ ns(experience, df = 3) * parttime + region * education + I(education * experience), wages
)))
design <- function(rows) {
  model.matrix(terms, model.frame(terms, rows, xlev = lapply(Filter(is.factor, wages), levels)[c("parttime", "region")]))
}
X <- design(wages)[, -1]
variances <- diag(cov.wt(X, wages$w, method = "ML")$cov)
fit <- gam(log(wage) ~ X, data = wages, weights = w, paraPen = list(X = list(diag(variances), sp = 20)))

mean_row <- function(...) {
  rows <- wages
  rows[names(list(...))] <- list(...)
  colSums(design(rows) * wages$w) / sum(wages$w)
}
as_json <- function(rows) {
  numbers <- function(x) paste(sprintf("%.15g", x), collapse = ", ")
  sprintf(
    '{"effect": [%s], "std_err": [%s]}',
    numbers(rows %*% coef(fit)), numbers(sqrt(rowSums((rows %*% fit$Vp) * rows)))
  )
}
at <- c(0, 10, 25, 40)
curve <- function(...) t(sapply(at, function(value) mean_row(experience = value, ...)))
regions <- t(sapply(levels(wages$region), function(level) mean_row(region = level)))
contrast <- (colnames(design(wages)) == "regionwest") - 2 * (colnames(design(wages)) == "education")
writeLines(c(
  "{",
  paste0('"experience": ', as_json(curve()), ","),
  paste0('"experience by parttime": ', as_json(rbind(curve(parttime = "no"), curve(parttime = "yes"))), ","),
  paste0('"region": ', as_json(sweep(regions, 2, colMeans(regions))), ","),
  paste0('"contrast": ', as_json(t(contrast))),
  "}"
), "effects_r.json")
