# Makes the files in more/. Run it in this folder, with RWNN 0.4 installed.
library(RWNN)
library(splines)
set.seed(1)
rows <- function(n) {
    d <- data.frame(
        a = round(rnorm(n), 3), b = round(runif(n, 1, 3), 3), `my x` = round(rnorm(n), 3),
        g = factor(rep_len(c("lo", "mid", "hi"), n), c("lo", "mid", "hi")),
        o = factor(sample(rep_len(c("S", "M", "L"), n)), c("S", "M", "L"), ordered = TRUE),
        l = sample(rep_len(c(TRUE, FALSE), n)), k = sample(rep_len(c(2, 4, 10), n)),
        day = as.Date("1970-01-01") + sample(20, n, TRUE), check.names = FALSE
    )
    d$kf <- factor(d$k)
    d$y <- round(sin(d$a) + d$b * d$`my x` + rnorm(n, sd = 0.2), 3)
    d
}
d <- rows(30)
new <- rows(6)
dir.create("more", FALSE)
write.csv(d, "more/train.csv", row.names = FALSE)
write.csv(new, "more/new.csv", row.names = FALSE)

# R's predict() orders the columns wrongly with combine_input, so those answers use the order of the fit.
as_fitted <- function(m, bias_first = TRUE) {
    if (!is.null(m$models)) return(Reduce(`+`, lapply(m$models, as_fitted, bias_first)) / length(m$models))
    X <- as.matrix(new[c("a", "b")])
    H <- lapply(RWNN:::rwnn_forward(X, m$weights$W, m$activation, m$bias$W), matrix, nrow = nrow(X))
    H <- if (m$combined$W) do.call(cbind, H) else H[[length(H)]]
    one <- if (m$bias$beta) 1
    (if (bias_first) cbind(one, X, H) else cbind(X, one, H)) %*% m$weights$beta
}
# R would learn poly() and the like again from new rows, so those answers are for the training rows.
on_train <- function(m) head(predict(m), 6)
answers <- character()
keep <- function(id, m, answer = function(m) predict(m, newdata = new), ...) {
    saveRDS(m, paste0("more/", id, ".rds"), ...)
    if (is.null(answer)) return(invisible())
    answers[id] <<- sprintf('"%s": [%s]', id, toString(sprintf("%.15g", t(answer(m)))))
}
fit <- function(formula, ..., fitter = rwnn) fitter(formula, d, c(4, 3), 0.1, ...)
direct <- list(combine_input = TRUE)

keep("bzip2", fit(y ~ a * `my x` + l), compress = "bzip2")
keep("xz", fit(y ~ 0 + log(b) + I(-a^2) + offset(k)), compress = "xz")
keep("ascii", fit(y ~ a + poly(a, 2)), on_train, ascii = TRUE, compress = FALSE)
keep("version2", fit(y ~ (a + b + k) - k, control = list(combine_hidden = FALSE)), version = 2)
keep("plain", fit(y ~ a + b, control = list(bias_hidden = FALSE, bias_output = FALSE)), compress = FALSE)
keep("lasso", fit(y ~ a + b, control = list(lnorm = "l1", include_data = FALSE)))
keep("direct", fit(y ~ a + b, control = direct), as_fitted)
ed <- fit(y ~ a + b, control = direct, fitter = ed_rwnn)
keep("ed_direct", ed, function(m) as_fitted(m, FALSE))
keep("ed_retrained", reduce_network(ed, "global", p = 0.2), as_fitted)
keep("ed_unordered", reduce_network(ed, "global", p = 0.2, retrain = FALSE), NULL)
keep("bag_pruned", reduce_network(fit(y ~ a + b, B = 2, fitter = bag_rwnn), "lamp", p = 0.2))
keep("numbers", fit(k ~ a + b, type = "c"))
keep("logicals", fit(l ~ a + b))
keep("numerals", fit(kf ~ a + b))
keep("unlabelled", fit(g ~ a + b, control = list(include_data = FALSE)))
keep("kinds", fit(y ~ a * g + o + kf + day))
keep("bases", fit(y ~ scale(a) + bs(b, df = 4) + splines::ns(a, 2) + cut(b, 3) + factor(k)), on_train)
X <- unname(as.matrix(d[c("a", "b")]))
keep("matrix", rwnn(d$y ~ X, NULL, c(4, 3), 0.1), function(m) predict(m, newdata = new[c("a", "b")]))
keep("unestimated", fit(y ~ a + b, control = list(include_estimate = FALSE)), NULL)
keep("unknown", fit(y ~ plogis(a)), NULL)
keep("sqrbf", fit(y ~ a, control = list(activation = "sqrbf")), NULL)
keep("boost_direct", fit(y ~ a + b, B = 2, control = direct, fitter = boost_rwnn), NULL)
keep("frame", head(cars), NULL)
wide <- as.data.frame(matrix(0:1, 2, 601))
keep("wide", rwnn(V1 ~ ., wide, 1, 0.1, "r", list(include_data = FALSE)), NULL, compress = "xz")
broken <- fit(y ~ a + b)
save(broken, file = "more/workspace.rds")
broken$weights$beta <- broken$weights$beta[-1, , drop = FALSE]
keep("broken", broken, NULL)
writeLines(c("{", paste(answers, collapse = ",\n"), "}"), "more/answers.json")

steps <- data.frame(o = factor(rep(1:25, 2), ordered = TRUE), a = round(rnorm(50), 2))
steps$y <- round(as.numeric(steps$o) / 5 + steps$a, 2)
long <- rwnn(y ~ a * o, steps, 2, 0.1)
saveRDS(long, "more/ordered.rds")
write.csv(cbind(steps, fit = predict(long)[, 1]), "more/ordered.csv", row.names = FALSE)
attached <- rwnn(y ~ a, steps[1:5, ], 2, 0.1)
attached$peer <- glm(y ~ a, data = steps[1:5, ])
saveRDS(attached, "more/attached.rds")
