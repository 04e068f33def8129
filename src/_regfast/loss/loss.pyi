class Loss:
    quadratic: bool
