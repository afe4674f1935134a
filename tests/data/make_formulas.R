# Writes formulas.json: R's model matrices and predictions. Run in this folder:
# Rscript make_formulas.R
suppressPackageStartupMessages({library(splines); library(jsonlite)})
cars <- read.csv("../../datasets/mtcars.csv")[c("mpg", "cyl", "hp", "drat", "wt", "carb", "am")]
cars$g <- rep(c("q", "p", "r", "p"), 8)
cars$t <- as.Date("2020-01-15") + (seq_len(32) * 37) %% 101
cars$top <- pmin(cars$carb, 4)  # a third of the rows tie at the largest value
cars$Sepal.Length <- cars$drat / 2
cars$`house price` <- cars$hp / 10
cars$u <- replace(cars$wt, c(2, 9, 20, 31), NA)
cars$v <- replace(cars$drat, c(2, 5, 16, 28), NA)
cars$h <- replace(cars$g, c(3, 9, 12), NA)
cars$b <- replace(cars$am == 1, c(4, 20), NA)
new <- cars[c(1, 2, 3, 5, 7, 9, 20), ]
beyond <- transform(new, wt = c(1.2, 1.5, 5.5, 7, 3, 4, 2), carb = c(0, 1, 8, 9, 2, 3, 4))

# Right sides that are spelt the same in both languages.
same <- c(
  "wt * g", "wt:g", "g / wt", "g + wt - 1", "0 + wt", "(wt + hp + g)^2", "I(wt^2)", "I(-wt^2)",
  "Sepal.Length + `house price`", "u + v + h + b",
  "wt + offset(log(hp))", "wt + offset(u) + offset(2 * drat)",
  "log(u)", "log(wt, 3)", "log(wt, base=10)", "log(x=wt)", "log2(wt)", "log10(wt)", "log1p(wt)",
  "exp(wt)", "expm1(wt)", "sqrt(u)", "abs(wt - 3)", "sin(pi * wt)", "cos(wt)", "tan(wt)",
  "floor(3 - u)", "ceiling(3 - u)", "trunc(3 - u)", "sign(cyl - 6)", "exp(u > 3)",
  "round(drat, 1)", "round(wt, digits=2)", "round(-v, 1)", "round(hp / 2)", "round(hp, -1)",
  "round(wt, 20)", "pmax(log(wt), log(drat), log(carb))", "pmin(wt, drat, 3)", "pmax(u, v)",
  "pmax(u, v, na.rm=TRUE)", "pmin(u, 3, na.rm=TRUE)", "pmax(u, v, na.rm=FALSE)", "pmin(wt, Inf)",
  "pmax(wt > 3, am == 1)",
  "ifelse(cyl == '4', 2 * wt, wt)", "ifelse('4' != cyl, wt, 0)", "ifelse(u > 3, 1, 0)",
  "ifelse(cyl == 4, u, 0)", "ifelse(test=am, yes=u, no=v)", "ifelse(is.na(u), 0, u) + is.na(u)",
  "ifelse(is.na(u), v, u)", "ifelse(is.na(h), 'none', h)", "ifelse(b, wt, 0)",
  "ifelse(h == 'p', 'a', ifelse(u > 3, 'b', 'c'))", "is.na(u > 3)", "ifelse(is.na(b), 2, b)",
  "ifelse(is.na(u), 0, scale(u))", "I(b == 'TRUE')", "I(factor(cyl) == '4')", "I(h > 'p')",
  "I(ifelse(cyl > 4, '6', 'few') == 6)",
  "I((u > 3) + (v > 3.5))", "I(-(wt > 3))", "I((u > 3) | (v > 4))", "I((u > 3) & (v > 3.5))",
  "cut(hp, c(0, 100, 200, 400))", "wt:cut(hp, c(0, 100, 200, 400), labels=FALSE)",
  "cut(hp, c(400, 110, 0))", "cut(hp, c(0, 110, 400), right=FALSE)", "cut(u, c(-Inf, 3, Inf))",
  "cut(hp, c(52, 110, 335), include.lowest=TRUE)", "cut(hp, c(52, 110, 335), FALSE, TRUE, FALSE)",
  "cut(hp, breaks=c(0, 100, 200, 400), labels=c('z', 'm', 'a'))",
  "cut(hp, c(0, 100, 200, 400), c('out', 'in', 'out'))", "cut(u, c(0, 3, 9), labels=FALSE)",
  "cut(hp, c(0, 100, 200, 400), ordered_result=TRUE)",
  "factor(cyl)", "as.factor(h)", "factor(cyl, levels=c('8', '6', '4'))",
  "factor(cyl, levels=c('8', '6'))", "factor(h, c('r', 'q', 'p', 'o'))",
  "factor(cyl, labels=c('z', 'm', 'a'))", "factor(cyl, c(8, 6, 4), c('big', 'small', 'small'))",
  "factor(cyl, ordered=TRUE)", "factor(g, levels=c('r', 'o', 'p', 'q'), ordered=TRUE)",
  "I(factor(g, levels=c('r', 'p', 'q'), ordered=TRUE) > 'p')",
  "relevel(factor(cyl), ref='6')", "relevel(factor(cyl / 4), ref='2')", "relevel(factor(h), 3)",
  "relevel(factor(g, c('o', 'p', 'q', 'r')), ref=3)",
  "scale(wt)", "scale(u)", "scale(wt, center=FALSE)", "scale(wt, scale=FALSE)", "scale(wt, center=2, scale=3)",
  "scale(wt, center=3)", "poly(wt, 3)", "poly(carb, degree=2)", "poly(wt)",
  "poly(u, 2, raw=TRUE)", "poly(wt, hp, degree=2)", "poly(wt, hp, drat, degree=2, raw=TRUE)",
  "bs(wt)", "bs(wt, df=5)", "bs(u, 5)", "bs(carb, df=6)", "bs(top, df=6)", "bs(wt, degree=1)",
  "bs(wt, knots=c(4, 3), degree=2)", "0 + bs(wt, df=5, intercept=TRUE)",
  "bs(wt, df=5, Boundary.knots=c(0, 9))", "bs(wt, df=5, Boundary.knots=c(2, 5))",
  "ns(wt)", "ns(wt, df=4)", "ns(u, 3)", "ns(carb, df=3)", "ns(carb, df=5)", "ns(top, df=2)",
  "ns(wt, knots=c(3, 4))", "0 + ns(wt, df=4, intercept=TRUE)",
  "ns(wt, df=3, Boundary.knots=c(2, 5))", "g:ns(log(hp), 2)",
  "t", "t * g", "I(t > '2020-03-01')", "I(t == '2020-02-21')", "I(t - as.Date('2020-01-01'))",
  "I(t + 30 > '2020-04-01')", "I((t - as.Date('2020-01-01') - 9) / 7)", "ifelse(u > 3, 'heavy', cyl)",
  "ns(t, df=3)", "poly(t, 2)", "I(t - as.Date('2020-01-01') > 50)")
# Ours, and R's for it.
translated <- c(
  "C(g, Sum)" = "C(factor(g), contr.sum)", "C(g, Helmert)" = "C(factor(g), contr.helmert)",
  "C(g, Poly)" = "C(factor(g), contr.poly)", "C(g, Treatment('q'))" = "relevel(factor(g), 'q')",
  "isin(h, c('p', 'q'))" = "I(h %in% c('p', 'q'))", "isin(cyl, c('4', '8'))" = "I(cyl %in% c('4', '8'))",
  "I((u > 3) & (v < 4))" = "I(u > 3 & v < 4)", "ifelse(~is.na(u), u, 0)" = "ifelse(!is.na(u), u, 0)",
  "(wt + hp)^2 - 1" = "(wt + hp - 1)^2", "t.dt.month" = "I(as.POSIXlt(t)$mon + 1)",
  "I(1 * (wt > 3) * (am > 0)):hp" = "I((wt > 3) * (am > 0)):hp")
dotted <- c(".", ". - hp", ".^2")

case <- function(right, data = cars) suppressWarnings({
  fit <- lm(as.formula(paste("mpg ~", right)), data)
  result <- list(rows = match(rownames(model.matrix(fit)), rownames(data)) - 1,
                 columns = unname(t(model.matrix(fit))), fitted = unname(fitted(fit)))
  # R would scale the new rows by their own mean if scale() is inside another call.
  if (!grepl("0, scale", right)) result$new <- unname(predict(fit, new))
  if (grepl("^(0 \\+ )?[bn]s\\((wt|carb)", right)) result$beyond <- unname(predict(fit, beyond))
  result
})
cases <- c(sapply(same, case, simplify = FALSE), lapply(translated, case),
           sapply(dotted, case, cars[c("mpg", "u", "hp", "g")], simplify = FALSE))
set.seed(1)
halves <- (sample(2e5, 300) * 10 + 5) / 10^rep(1:5, 60) * c(1, -1)
rounding <- list(x = halves, digits = rep(0:4, 60), rounded = round(halves, rep(0:4, 60)))
json <- function(value) toJSON(value, digits = I(15), na = "null", dataframe = "columns", Date = "ISO8601")
plain <- function(table) `rownames<-`(table, NULL)
lines <- paste0(sapply(names(cases), function(name) toJSON(unbox(name))), ": ", sapply(cases, json))
writeLines(c("{", paste0('"cars": ', json(plain(cars)), ","), paste0('"new": ', json(plain(new)), ","),
             paste0('"beyond": ', json(plain(beyond)), ","), paste0('"rounding": ', json(rounding), ","),
             '"cases": {', paste(lines, collapse = ",\n"), "}}"), "formulas.json")
