"""The API's description: the OpenAPI schema, the page made of it, and the table of routes in docs/api.md."""
