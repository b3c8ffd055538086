"""n3fit's fits, and the pairing of their replicas."""
