"""ASGI middleware. `firth_app.api.main.create_app` sets their order."""
