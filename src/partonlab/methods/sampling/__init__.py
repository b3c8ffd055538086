"""Monte Carlo replicas from a Hessian set."""
