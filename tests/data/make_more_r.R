# Writes more_r.json. Run in this folder: Rscript make_more_r.R
suppressPackageStartupMessages({library(glmnet); library(mgcv)})
numbers <- function(v) paste0("[", paste(sprintf("%.17g", v), collapse = ", "), "]")
cars <- read.csv("../../datasets/mtcars.csv")
new <- c(1, 2.5, 6)
X <- as.matrix(cars[c("mpg", "wt", "drat")])
w <- rep(1:3, length.out = nrow(X))
net <- function(...) as.numeric(coef(glmnet(X, cars$hp, alpha = 0, lambda = 3, thresh = 1e-22, maxit = 1e7, ...)))

centre <- colSums(X * w) / sum(w)
Z <- scale(X, centre, sqrt(colSums(sweep(X, 2, centre)^2 * w) / sum(w)))
# Weighted, with wt unpenalised.
chosen <- function(method) gam(cars$hp ~ Z, paraPen = list(Z = list(diag(c(1, 0, 1)))), weights = w,
  method = method, control = gam.control(mgcv.tol = 1e-12, newton = list(conv.tol = 1e-11)))$sp

s <- scale(cars$wt)
values <- list(
  new = new,
  poly = poly(cars$wt, 3), poly_new = predict(poly(cars$wt, 3), new),
  scale = s, scale_new = scale(new, attr(s, "scaled:center"), attr(s, "scaled:scale")),
  scale_uncentred = scale(cars$wt, center = FALSE),
  glmnet_weighted = net(weights = w), glmnet_unscaled = net(weights = w, standardize = FALSE),
  reml_weighted = chosen("REML"), gcv_weighted = chosen("GCV.Cp"))
writeLines(c("{", paste0('"', names(values), '": ', sapply(values, numbers), collapse = ",\n"), "}"), "more_r.json")
