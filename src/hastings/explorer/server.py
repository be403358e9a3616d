"""The web server: the page's files and its questions, for a browser on this machine alone."""

import logging
import mimetypes
from importlib.resources import files
from typing import Any

import flask
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from hastings.errors import HastingsError, InputError
from hastings.explorer.api import ANSWERS
from hastings.explorer.fields import Fields
from hastings.explorer.subject import Subject

LOOPBACK = "127.0.0.1"
MOST_BYTES = 2**20
HEADERS = {
    # Plotly styles its figures inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(model: Subject | None) -> flask.Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which no browser runs as a module
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES

    @app.before_request
    def refuse_strangers() -> None:
        """Another site can reach a loopback port through the user's browser, under its own name or origin."""
        host, origin = flask.request.headers.get("Host", ""), flask.request.origin
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):
            flask.abort(403, f"The explorer answers only at {LOOPBACK} and localhost.")
        if origin not in (None, f"http://{host}"):
            flask.abort(403, "The explorer answers only its own page.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/plotly.js")
    def plotly() -> flask.Response:
        return flask.send_file(str(files("plotly") / "package_data" / "plotly.min.js"), "text/javascript")

    @app.post(f"/api/<any({', '.join(ANSWERS)}):question>")
    def answer(question: str) -> Any:
        """What the library refuses is an answer like any other, since the page shows it in place."""
        try:
            return {"answer": ANSWERS[question](Fields(flask.request.get_json()), model)}
        except HastingsError as error:
            return {"error": str(error)}
        except RecursionError:
            flask.abort(400, "The request is nested too deeply.")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Any:
        cause = getattr(error, "original_exception", None)
        crash = f"{type(cause).__name__}: {cause}. The traceback is in the terminal."
        return {"error": crash if cause else error.description}, error.code

    return app


def listen(model: Subject | None, port: int) -> Any:
    """A server that is bound, and serves once it is ``run``. Port 0 takes any that is free."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page's files arrive in a burst
    try:
        return create_server(create_app(model), host=LOOPBACK, port=port, threads=8, max_request_body_size=MOST_BYTES)
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Give another, or leave out --port.") from None
