# Writes components_r.json: what lme4, mgcv, glmnet and sandwich give on models with several
# penalties or with clustered rows. Simulated tables are in the file too.
# Run from this folder: Rscript make_components_r.R
suppressPackageStartupMessages({
  library(lme4); library(mgcv); library(glmnet); library(sandwich); library(jsonlite)
})

bundled <- function(name) {
  read.csv(file.path("..", "..", "datasets", paste0(name, ".csv")), stringsAsFactors = TRUE)
}
vec <- function(v) I(as.numeric(v))  # always a JSON array
tight_lmer <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-11))
tight_gam <- gam.control(mgcv.tol = 1e-12, newton = list(conv.tol = 1e-9))

# y ~ fixed + (1 | a) + (1 | b). mgcv fits the same model, and gives the posterior covariance.
crossed <- function(data, response, fixed, factors, new, w = rep(1, nrow(data))) {
  data$w <- w
  with_terms <- function(pattern) reformulate(c(fixed, sprintf(pattern, factors)), response)
  m <- lmer(with_terms("(1 | %s)"), data, weights = w, control = tight_lmer)
  g <- gam(with_terms("s(%s, bs = 're')"), data = data, weights = w, method = "REML",
           control = tight_gam)
  stopifnot(max(abs(fitted(m) - fitted(g))) < 1e-5)
  columns <- lapply(g$smooth, function(s) s$first.para:s$last.para)
  names(columns) <- factors
  effects <- lapply(setNames(factors, factors), function(f) {
    centring <- diag(nlevels(data[[f]])) - 1 / nlevels(data[[f]])
    covariance <- centring %*% g$Vp[columns[[f]], columns[[f]]] %*% centring
    list(level = levels(data[[f]]), effect = vec(ranef(m)[[f]][, 1]),
         std_err = vec(sqrt(diag(covariance))))
  })
  # The rows of the new data, with the mean over the levels in place of an unseen one.
  rows <- cbind(1, new[[fixed]], do.call(cbind, lapply(factors, function(f) {
    seen <- outer(new[[f]], levels(data[[f]]), "==") * 1
    seen[rowSums(seen) == 0, ] <- 1 / ncol(seen)
    seen
  })))
  list(fitted = vec(fitted(m)), slope = unname(fixef(m)[2]), slope_se = sqrt(vcov(m)[2, 2]),
       variances = c(lapply(VarCorr(m)[factors], as.numeric), residual = sigma(m)^2),
       edf = sum(g$edf), effects = effects, new = new,
       predicted = vec(predict(m, new, allow.new.levels = TRUE)),
       variance_at_mean_level = vec(rowSums((rows %*% g$Vp) * rows)))
}

set.seed(1)
n <- 240
plots <- data.frame(
  x = round(rnorm(n), 2), w = round(runif(n, 0.5, 2), 2),
  a = factor(sprintf("a%02d", c(1:24, sample(24, n - 24, TRUE, prob = 1:24)))),
  b = factor(sample(LETTERS[1:7], n, TRUE))
)
plots$y <- round(with(plots, 3 + x + rnorm(24, sd = 1.5)[a] + rnorm(7, sd = 0.6)[b] + rnorm(n)), 2)
new_plots <- data.frame(x = c(0.5, -1, 2, 0), a = c("a03", "new", "a20", "other"),
                        b = c("B", "C", "new", "new"))
new_games <- data.frame(home_ice = c(1, 0, 1), home = c("Yale", "Unknown", "Maine"),
                        away = c("Cornell", "Yale", "Unknown"))

# Two blocks of numeric columns beside an unpenalised one. The penalties are on standardised columns.
n <- 90
X <- round(matrix(rnorm(n * 26), n) + 0.5 * rnorm(n), 2)
colnames(X) <- c("t", paste0("a", 1:5), paste0("b", 1:20))
blocks <- data.frame(X, w = round(runif(n, 0.5, 2), 2),
                     y = round(drop(X %*% c(1, rnorm(5), rnorm(20, sd = 0.25))) + rnorm(n), 2))
para_pen <- function(w) {
  centred <- sweep(X, 2, colSums(X * w) / sum(w))
  sd <- sqrt(colSums(centred^2 * w) / sum(w))
  Z <- sweep(centred, 2, sd, "/")
  g <- gam(y ~ t + A + B, data = list(y = blocks$y, t = Z[, 1], A = Z[, 2:6], B = Z[, 7:26]),
           paraPen = list(A = list(diag(5)), B = list(diag(20))), weights = w, method = "REML",
           control = tight_gam)
  list(fitted = vec(fitted(g)), slopes = vec(coef(g)[-1] / sd), sp = vec(g$sp), scale = g$sig2,
       slopes_se = vec(sqrt(diag(g$Vp))[-1] / sd), edf = sum(g$edf),
       block_edf = vec(c(sum(g$edf[3:7]), sum(g$edf[8:27]))))
}

cars <- bundled("mtcars")
with_factors <- function(factors, w = rep(1, 32)) {
  columns <- c("disp", "hp", "drat", "wt", "qsec")
  fit <- glmnet(as.matrix(cars[columns]), cars$mpg, alpha = 0, lambda = 2, weights = w,
                penalty.factor = factors, thresh = 1e-22, maxit = 1e8)
  list(factors = as.list(setNames(factors, columns)), weights = vec(w), lambda = 2,
       coef = vec(as.matrix(coef(fit))))
}

states <- bundled("states")
production <- log(gsp) ~ log(pcap) + log(pc) + log(emp) + unemp
# Where weights vary inside a cluster, sandwich 3.0-2 applies (I - H)^-1 to w * e and not to e,
# which is not the jackknife. It is given those rows times sqrt(w) instead.
design <- model.matrix(production, states)
whitened <- lm(I(sqrt(emp) * log(gsp)) ~ 0 + I(sqrt(emp) * design), states)
jackknife <- function(fit) {
  list(coef = vec(coef(fit)),
       cov = unname(vcovCL(fit, cluster = states$state, type = "HC3", cadjust = FALSE)))
}

packages <- c("lme4", "mgcv", "glmnet", "sandwich")
write_json(list(
  versions = sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE),
  tables = list(plots = plots, blocks = blocks),
  lme4 = list(
    plain = crossed(plots, "y", "x", c("a", "b"), new_plots),
    weighted = crossed(plots, "y", "x", c("a", "b"), new_plots, plots$w),
    hockey = crossed(bundled("hockey"), "home_goals", "home_ice", c("home", "away"), new_games)
  ),
  mgcv = list(plain = para_pen(rep(1, n)), weighted = para_pen(blocks$w)),
  glmnet = list(
    plain = with_factors(c(1, 4, 0.5, 0.1, 2)),
    zeros = with_factors(c(0, 3, 1, 0, 1)),
    weighted = with_factors(c(2, 0, 1, 0.25, 1), rep(1:4, 8))
  ),
  sandwich = list(
    plain = jackknife(lm(production, states)),
    by_state = jackknife(lm(production, states, weights = as.integer(region))),
    by_row = jackknife(whitened)
  )
), "components_r.json", auto_unbox = TRUE, digits = I(12), dataframe = "columns")
