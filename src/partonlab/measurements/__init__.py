"""Measured data and their covariance."""
