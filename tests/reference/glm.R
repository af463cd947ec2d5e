# Records glm.json from R's glm. Run it in this folder: Rscript glm.R
set.seed(7)
n <- 60
d <- data.frame(a = round(rnorm(n), 3), g = sample(c("u", "v", "w"), n, TRUE), t = round(runif(n, 0.5, 3), 2))
d$w <- sample(c(0, 0.5, 1, 2, 7), n, TRUE, c(1, 3, 3, 3, 3))
eta <- 0.8 * d$a + 0.5 * (d$g == "v")
d$y <- round(eta + d$t + rnorm(n), 3)
d$count <- rpois(n, d$t * exp(eta))
d$cost <- round(rgamma(n, 3, 3 / (d$t * exp(eta))), 3)
d$k <- rbinom(n, 1, plogis(eta + d$t - 2))
d$L <- d$k == 1
d$lab <- ifelse(d$L, "yes", "no")
d$trials <- sample(0:9, n, TRUE)
d$s <- rbinom(n, d$trials, plogis(eta + d$t - 2))

binary <- c("k", "L", "factor(lab)", "factor(lab, levels = c('yes', 'no'))", "cbind(k, 1 - k)")
cases <- rbind(
  data.frame(family = "gaussian", left = "y", offset = "offset(t)"),
  data.frame(family = "poisson", left = "count", offset = "offset(log(t))"),
  data.frame(family = "gamma", left = "cost", offset = "offset(log(t))"),
  data.frame(family = "binomial", left = c(binary, "cbind(s, trials - s)"), offset = "offset(t)")
)
# The quasi families give the same fit, and estimate the dispersion where the plain ones take it to be 1.
families <- list(gaussian = gaussian(), poisson = quasipoisson(), gamma = Gamma("log"), binomial = quasibinomial())
answers <- list()
for (i in seq_len(nrow(cases))) for (weighted in c(FALSE, TRUE)) for (offset in c(FALSE, TRUE)) {
  formula <- paste(cases$left[i], "~ a + g", if (offset) paste("+", cases$offset[i]) else "")
  d$used <- if (weighted) d$w else 1
  fit <- glm(as.formula(formula), families[[cases$family[i]]], d, weights = used, epsilon = 1e-14, maxit = 200)
  answers[[length(answers) + 1]] <- list(
    formula = trimws(formula), family = cases$family[i], weighted = weighted,
    prediction = unname(fitted(fit)[1:8]), dispersion = suppressWarnings(summary(fit)$dispersion)
  )
}
d$used <- NULL
jsonlite::write_json(list(data = as.list(d), cases = answers), "glm.json", auto_unbox = TRUE, digits = 12)
