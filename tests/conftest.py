"""The harness sets the environment, and must do so before any test imports a runtime."""

import harness  # noqa: F401
