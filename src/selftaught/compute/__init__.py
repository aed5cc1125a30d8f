"""Numerical tools: blocks on threads or a cluster, L-BFGS, and nearest neighbours."""
