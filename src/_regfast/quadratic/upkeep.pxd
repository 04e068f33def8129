# When to renew something that grows costlier to use as it ages, such as a factor or a Hessian:
# as soon as one use costs more than the average so far, the renewal's own cost included.

ctypedef struct Upkeep:
    double spent  # on earlier uses since the renewal
    double current  # on the use under way
    int uses


cdef inline bint is_due(const Upkeep* upkeep, double renewal_cost) noexcept nogil:
    return upkeep.current * max(upkeep.uses, 1) > upkeep.spent + renewal_cost


cdef inline void end_use(Upkeep* upkeep) noexcept nogil:
    upkeep[0] = Upkeep(upkeep.spent + upkeep.current, 0, upkeep.uses + 1)
