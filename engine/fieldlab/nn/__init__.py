"""Dense networks: their layers, their objective, its gradient, and L-BFGS."""
