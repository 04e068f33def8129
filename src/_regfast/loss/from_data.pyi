from _regfast.design.design import Design
from _regfast.family.family import Family
from _regfast.loss.loss import Loss

class DataLoss(Loss):
    def __init__(self, design: Design, family: Family, screened: bool) -> None: ...
