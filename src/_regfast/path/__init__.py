"""Screening, the certificate and the driver."""
