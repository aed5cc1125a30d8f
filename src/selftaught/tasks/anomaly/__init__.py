"""Anomaly detection, which users know as inspection: learning from good parts what is normal."""
