"""A server that starts `dvc`, `selftaught` and `python -m` with their imports already done.

Importing is most of what a short command costs. The server imports once, and forks for each
command, which gets the caller's arguments, folder, environment and streams. Stand-ins on the PATH
ask it, so DVC's stages are forked too, also those that the page starts.
It is used only on Linux, where such a fork is safe.

A forked command shares the server's hash seed and limits, and `ps` shows it as the server. Where
that matters, a test starts the real program, with `Project.start` or `fresh=True`.
"""

import atexit
import gc
import marshal
import os
import pickle
import runpy
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from select import select
from tempfile import TemporaryDirectory

PROGRAMS = "dvc", "selftaught", "python"
# What is imported only on first use, beside the whole of selftaught.
LIBRARIES = """
    bs4.dammit dulwich.porcelain dvc.api dvc.cli.parser dvc.fs.dvc dvc.repo.experiments.run
    dvc.repo.experiments.queue.celery dvc.repo.experiments.queue.workspace dvc.repo.index
    dvc.repo.reproduce dvc.schema dvc.parsing dvc_data.index onnx onnxruntime scipy.linalg
    scipy.ndimage scipy.spatial scmrepo.git.backend.pygit2 hydra omegaconf rich.console
    huggingface_hub.file_download safetensors.numpy networkx dvc.repo.plots dvc.repo.artifacts
    dvc.repo.datasets dvc.repo.stage dvc.cachemgr dvc.data_cloud dvc_render flatten_dict
""".split()  # noqa: SIM905

# It imports nothing that takes time.
STAND_IN = """#!{python} -IS
import _socket, marshal, posix, sys
program, arguments = {program!r}, sys.argv[1:]
if program.endswith("python") and arguments[:1] != ["-m"]:
    posix.execv(program, [program, *arguments])
server = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
server.connect({address!r})
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
request = marshal.dumps(([program, *arguments], posix.getcwd(), posix.environ))
server.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
sys.exit((server.recv(1) or b"\\xff")[0])
"""


def can_fork(command, variables):
    """Most variables are read at an import or by Python itself, and so need the real program."""
    others = variables.keys() - {"HOME"}
    if Path(variables.get("PYTHONPATH", os.devnull), "selftaught").is_dir():
        others.remove("PYTHONPATH")
    return command[0] in (*PROGRAMS, "sh") and not others


@contextmanager
def fork_server(environment):
    """Yields the folder of the stand-ins."""
    with (
        TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door,
    ):
        door.bind(address := f"{folder}/socket")
        door.listen()
        for name in PROGRAMS:
            program = str(Path(sys.executable).with_name(name))
            text = STAND_IN.format(python=sys.executable, program=program, address=address)
            Path(folder, name).write_text(text)
            Path(folder, name).chmod(0o700)
        command = [sys.executable, "-P", __file__, str(door.fileno())]
        options = {"env": environment, "pass_fds": [door.fileno()]}
        with subprocess.Popen(command, **options) as server:
            door.close()  # so that a stand-in fails if the server has
            try:
                yield folder
            finally:
                server.kill()


def import_everything():
    import selftaught

    names = [module.name for module in walk_packages(selftaught.__path__, "selftaught.")]
    for name in [*names, *LIBRARIES]:
        if not name.endswith(("__main__", "estimators")):
            import_module(name)
    with TemporaryDirectory() as folder:  # the first plot loads most of Matplotlib, and its fonts
        import_module("selftaught.evaluation.plots.classifier").plot_nothing(Path(folder, "a"), "a")
    gc.freeze()  # else each fork's first collection would copy all their memory


def parse_yaml_once(folder):
    """Share what ruamel.yaml makes of a text. One `dvc exp run` parses the same few 70 times."""
    from ruamel.yaml import YAML

    parse = YAML.load

    def load(yaml, stream):
        if yaml.typ != ["safe"] or not isinstance(stream, str | Path):
            return parse(yaml, stream)
        stream = stream.read_bytes() if isinstance(stream, Path) else stream.encode()
        kept = folder / sha256(stream).hexdigest()
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):  # or half written
            return pickle.loads(kept.read_bytes())
        content = parse(yaml, stream)
        kept.write_bytes(pickle.dumps(content))
        return content

    YAML.load = load


def serve(door):
    """Returns in each fork, with the connection to its stand-in. It ends with the tests."""
    tests = os.getppid()
    while os.getppid() == tests:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if select([door], [], [], 1)[0]:
            connection, _ = door.accept()
            if not os.fork():  # noqa: TID251
                door.close()
                return connection
            connection.close()
    sys.exit()


def end_with(connection):
    """Whoever kills a stand-in means its fork."""
    connection.recv(1)
    os._exit(1)


def run_command(connection):
    """Run what the stand-in asks for, and return its exit status."""
    request, streams, *_ = socket.recv_fds(connection, 2**20, 3)
    threading.Thread(target=end_with, args=[connection], daemon=True).start()
    sys.argv, folder, environment = marshal.loads(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    usual_path = os.environ.get("PYTHONPATH")
    os.environb.clear()
    os.environb.update(environment)
    is_dvc = sys.argv[0].endswith("dvc") or sys.argv[1:3] == ["-m", "dvc"]
    if not is_dvc:  # selftaught would say that its environment is not active
        os.environ["PATH"] = os.environ["PATH"].partition(os.pathsep)[2]
    if sys.argv[1:2] == ["label"]:  # whose jobs start the programs beside its own Python
        sys.executable = str(Path(connection.getsockname()).with_name("python"))
        sys.modules["selftaught.project.workspace"].PROGRAMS = Path(sys.executable).parent
    sys.stdout.reconfigure(line_buffering=True)
    if (path := os.environ.get("PYTHONPATH")) != usual_path:
        sys.path.insert(0, path)
    if path != usual_path or Path("src/selftaught").exists():  # another copy of the source
        for name in [name for name in sys.modules if name.partition(".")[0] == "selftaught"]:
            del sys.modules[name]
    try:
        if sys.argv[0].endswith("python"):
            sys.argv = sys.argv[2:]
            sys.path.insert(0, folder)
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


if __name__ == "__main__":
    import_everything()
    door = socket.socket(fileno=int(sys.argv[1]))
    parse_yaml_once(Path(door.getsockname()).parent)
    connection = serve(door)
    status = run_command(connection)
    # As Python ends, but without taking every module apart.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    connection.send(bytes([status % 256]))
    os._exit(0)
