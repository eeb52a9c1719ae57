"""The HTTP endpoints under /api, one module for each resource."""
