# Runs glmnet at its default tolerance on a problem saved in a folder; see solvers.py.
# Rscript glmnet.R FOLDER N P SPARSE TASK FAMILY L1_RATIO GROUP_SIZE SHARED
suppressMessages(library(glmnet))
given <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(given[1], name)
doubles <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
integers <- function(name) readBin(path(name), "integer", file.size(path(name)) / 4)

shape <- as.integer(given[2:3])
x <- if (given[4] == "True") {
  new("dgCMatrix", i = integers("indices"), p = integers("indptr"), x = doubles("values"), Dim = shape)
} else {
  matrix(doubles("values"), shape[1])
}
y <- drop(matrix(doubles("y"), shape[1]))
grid <- doubles("alphas")
folds <- integers("folds") + 1L
mix <- as.numeric(given[7])
family <- sub("responses", "mgaussian", given[6])
if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
classes <- if (given[9] == "True") "grouped" else "ungrouped"
call <- switch(given[5],
  cv = function() cv.glmnet(x, y, family = family, alpha = mix, lambda = grid, foldid = folds)$glmnet.fit,
  relaxed = function() cv.glmnet(x, y, lambda = grid, foldid = folds, relax = TRUE)$glmnet.fit,
  adaptive = function() {
    # On wide data this ridge fit stops far from its minimum, which shows as excess.
    sizes <- abs(as.vector(glmnet(x, y, alpha = 0, lambda = 0.05)$beta)) # FIRST_RIDGE
    factors <- max(sizes) / sizes # glmnet divides them by their mean
    glmnet(x, y, penalty.factor = factors, lambda = grid * mean(factors))
  },
  function() glmnet(x, y, family = family, alpha = mix, lambda = grid, type.multinomial = classes)
)

seconds <- c()
while (length(seconds) < 25 && sum(seconds) < (if (length(seconds) < 3) 4 else 1)) {
  start <- Sys.time()
  fit <- suppressWarnings(call())
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
coefs <- coef(fit)
if (is.list(coefs)) coefs <- do.call(rbind, coefs) # one matrix per output
if (family == "cox") coefs <- rbind(0, coefs) # it has no intercept
writeBin(as.vector(as.matrix(coefs)), path("glmnet.coefs"))
cat(min(seconds), file = path("glmnet.seconds"))
