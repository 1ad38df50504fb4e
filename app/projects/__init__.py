"""Projects, to which everything else belongs, and the webhooks that carry their events."""
