# Runs glmnet at its default tolerance on a problem saved in a folder; see solvers.py.
# Rscript glmnet.R FOLDER N P SPARSE TASK FAMILY L1_RATIO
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
y <- doubles("y")
grid <- doubles("alphas")
folds <- integers("folds") + 1L
mix <- as.numeric(given[7])
call <- if (given[5] == "cv") {
  function() cv.glmnet(x, y, family = given[6], alpha = mix, lambda = grid, foldid = folds)$glmnet.fit
} else {
  function() glmnet(x, y, family = given[6], alpha = mix, lambda = grid)
}

seconds <- c()
while (length(seconds) < 25 && sum(seconds) < (if (length(seconds) < 3) 4 else 1)) {
  start <- Sys.time()
  fit <- suppressWarnings(call())
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
coefs <- coef(fit)
if (is.list(coefs)) coefs <- do.call(rbind, coefs) # one matrix per class
writeBin(as.vector(as.matrix(coefs)), path("glmnet.coefs"))
cat(min(seconds), file = path("glmnet.seconds"))
