# Writes bounds_r.json: glmnet with limits. Run from this folder.
library(glmnet)
cars <- read.csv("../../datasets/mtcars.csv")
x <- as.matrix(cars[c("disp", "hp", "drat", "wt", "qsec")])
fit <- function(y, family, lambda) {
  found <- glmnet(x, cars[[y]], family = family, alpha = 0, lambda = lambda * c(100, 10, 1),
                  lower.limits = c(0, -0.001, -Inf, -1, 0), upper.limits = c(Inf, Inf, 0.2, 0, Inf),
                  thresh = 1e-20, maxit = 1e7)
  list(response = y, lambda = lambda, params = as.vector(coef(found)[, 3]))
}
jsonlite::write_json(
  list(gaussian = fit("mpg", "gaussian", 0.5), binomial = fit("am", "binomial", 0.05),
       poisson = fit("carb", "poisson", 0.1)),
  "bounds_r.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
