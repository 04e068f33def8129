"""Minimising the penalised quadratic model of the loss on the working set."""
