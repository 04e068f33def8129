"""From checked data and settings to solutions: standardises, picks a solver, restores the units."""
