"""A `python` for DVC that runs each stage in a fork of a process which has done the imports.

The tests run hundreds of stages, and a stage of a tiny study spends most of its time on
imports. DVC, the stage's code and its files are the real ones. This file is also both programs:
the server, and the client that hands a stage to it.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

STREAMS = [0, 1, 2]
LONGEST_REQUEST_BYTES = 1 << 20
folders = []  # that hold such a `python`, while its server runs


@contextmanager
def serving(folder):
    address, python = folder / "socket", folder / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -P "{__file__}" "{address}" "$@"\n')
    python.chmod(0o755)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(address))
        listener.listen()
        with subprocess.Popen([sys.executable, "-P", __file__], stdin=listener) as server:
            listener.close()  # so that a client fails, rather than waits, if the server dies
            folders.append(folder)
            try:
                yield
            finally:
                folders.remove(folder)
                server.kill()


def hand_over(address, option, module, *arguments):
    assert (option, module) == ("-m", "tmjoa.stages")
    request = json.dumps([[module, *arguments], os.getcwd(), dict(os.environ)])  # noqa: PTH109
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(address)
        socket.send_fds(server, [request.encode()], STREAMS)
        sys.exit(int(server.recv(8)))


def serve(listener):
    import multiprocessing

    while True:
        with listener.accept()[0] as client:
            request, streams, *_ = socket.recv_fds(client, LONGEST_REQUEST_BYTES, len(STREAMS))
            sys.argv, folder, environment = json.loads(request)
            os.environ.clear()
            os.environ.update(environment)
            import_all()  # only now, since libraries read the environment as they are imported
            stage = multiprocessing.get_context("fork").Process(target=run, args=(folder, streams))
            stage.start()
            stage.join()
            for stream in streams:
                os.close(stream)
            client.send(str(stage.exitcode).encode())


def import_all():
    import importlib
    import pkgutil

    import tmjoa
    from tmjoa.startup import tune_process

    if "tmjoa.stages" in sys.modules:
        return
    tune_process()
    own = [module.name for module in pkgutil.walk_packages(tmjoa.__path__, "tmjoa.")]
    # Ours import these inside functions.
    others = ["dvc.config", "scipy.cluster.vq", "scipy.optimize", "zarr"]
    others += [f"transformers.models.{kind}.modeling_{kind}" for kind in ("dinov2", "vit")]
    for name in [*own, *others, "transformers.models.auto.modeling_auto"]:
        if not name.endswith("__main__"):
            importlib.import_module(name)


def run(folder, streams):
    import runpy

    os.chdir(folder)
    for given, own in zip(streams, STREAMS, strict=True):
        os.dup2(given, own)
    runpy.run_module(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    hand_over(*sys.argv[1:]) if sys.argv[1:] else serve(socket.socket(fileno=0))
