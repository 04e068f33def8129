class Design:
    n: int
    p: int
