# Writes nested_r.json: lme4 on nested factors, with and without weights. Run it in this folder.
suppressMessages({library(lme4); library(jsonlite)})
set.seed(1)
rows <- expand.grid(pupil = 1:4, desk = c("l", "r"), class = c("a", "b", "c"), school = letters[1:9])
rows <- rows[runif(nrow(rows)) < 0.8 & !(rows$school == "b" & rows$class == "c"), -1]
effect <- function(...) { cell <- interaction(...); rnorm(nlevels(cell))[cell] }
rows$x <- round(rnorm(nrow(rows)), 2)
rows$w <- sample(c(1, 3, 8), nrow(rows), TRUE)
classes <- 1.2 * effect(rows$school, rows$class)
rest <- with(rows, x + 0.7 * effect(school, class, desk) + rnorm(nrow(rows)))
rows$y <- round(rest + classes + 1.3 * effect(rows$school) + effect(rows$class), 3)
rows$flat <- round(rows$y - 0.8 * ave(rows$y - rows$x, rows$school), 3)  # no variance of schools
new <- data.frame(school = c("a", "a", "b", "new", "new", "c"), x = 1,
                  class = c("a", "new", "c", "a", "new", "b"), desk = c(rep("l", 5), "new"))
case <- function(formula, weighted = FALSE) {
  rows$used <- if (weighted) rows$w else 1
  fit <- suppressMessages(lmer(formula, rows, weights = used,
                               control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))))
  parts <- as.data.frame(VarCorr(fit))
  known <- "school" %in% parts$grp | new$school != "new"
  list(variances = as.list(setNames(parts$vcov, parts$grp)), fitted = unname(fitted(fit)),
       predicted = unname(predict(fit, new[known, ], allow.new.levels = TRUE)))
}
cases <- list(
  nested = case(y ~ x + (1 | school) + (1 | school:class)),
  weighted = case(y ~ x + (1 | school) + (1 | school:class), TRUE),
  boundary = case(flat ~ x + (1 | school) + (1 | school:class)),
  deep = case(y ~ x + (1 | school) + (1 | school:class) + (1 | school:class:desk)),
  crossed = case(y ~ x + (1 | school) + (1 | class) + (1 | school:class)),
  binary = case(y ~ x + (1 | school) + (1 | desk) + (1 | school:desk)),
  fixed = case(y ~ x + school + (1 | school:class))
)
write_json(list(lme4 = as.character(packageVersion("lme4")), rows = as.list(rows), new = as.list(new),
                cases = cases), "nested_r.json", digits = 7, auto_unbox = TRUE)
