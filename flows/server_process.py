"""Prefect's server on 127.0.0.1, as a script. It stops when its standard input closes, as when its parent dies."""

import os
import sys
import threading


def main(port: int, full: bool) -> None:
    ready = threading.Event()

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        if not ready.is_set():
            os._exit(0)
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    os.environ["PREFECT_SERVER_UI_ENABLED"] = str(full)
    os.environ.setdefault("PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT", "false")

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not full, final=True)
    server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", port, log_level="error", timeout_graceful_shutdown=2))
    ready.set()
    server.run()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "full")
