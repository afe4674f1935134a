# Writes families_r.json: glmnet, mgcv and sandwich on three families. Run it in this folder.
suppressMessages({library(glmnet); library(mgcv); library(sandwich); library(jsonlite)})
set.seed(1)
n <- 80; k <- 3
x <- round(matrix(rnorm(n * 4), n) + rnorm(n) / 2, 2)
eta <- drop(x %*% c(0.6, -0.4, 0.2, 0))
ys <- list(binomial = rbinom(n, 1, plogis(eta)), poisson = rnbinom(n, 4, mu = exp(1 + eta)),
           gamma = round(rgamma(n, 3, 3 / exp(eta)), 4))
families <- list(binomial = binomial(), poisson = quasipoisson(), gamma = Gamma("log"))
case <- function(name) {
  y <- ys[[name]]; family <- families[[name]]
  control <- gam.control(epsilon = 1e-13, scale.est = "pearson", newton = list(conv.tol = 1e-10))
  at_k <- gam(y ~ x, family, paraPen = list(x = list(diag(4), sp = k)), control = control)
  reml <- gam(y ~ x, family, paraPen = list(x = list(diag(4))), method = "REML", control = control)
  plain <- glm(y ~ x, family, control = list(epsilon = 1e-15, maxit = 100))
  plain <- glm(y ~ x, family, start = coef(plain))  # its weights lag one step behind
  net <- if (name != "gamma") as.numeric(coef(
    glmnet(x, y, name, alpha = 0, lambda = k / n, standardize = FALSE, thresh = 1e-20)))
  errors <- function(covariance) unname(sqrt(diag(covariance)))
  list(y = y, glmnet = net, params = unname(coef(at_k)), bse = errors(at_k$Vp),
       reml = unname(reml$sp), HC3 = errors(vcovHC(plain, "HC3")),
       cluster = errors(vcovCL(plain, rep(1:16, each = 5), type = "HC1")),
       HAC = errors(NeweyWest(plain, 2, prewhite = FALSE)))
}
write_json(c(list(x = x, k = k), sapply(names(ys), case, simplify = FALSE)), "families_r.json",
           digits = NA, auto_unbox = TRUE)
