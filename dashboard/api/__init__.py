"""The REST API. Handlers parse and delegate."""
