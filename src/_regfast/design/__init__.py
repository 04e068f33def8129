"""How X is stored and read. Order, dtype, weights and a fold's rows end here."""
