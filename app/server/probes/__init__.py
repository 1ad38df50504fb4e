"""What orchestrators and Prometheus ask: health, readiness and metrics."""
