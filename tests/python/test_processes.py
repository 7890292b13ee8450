"""A model among threads, signals and processes: the GIL, Ctrl-C, fork and pickles."""

import multiprocessing
import pickle
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper, parser

import weftnn

X = np.arange(6, dtype=np.float32).reshape(2, 3)
W = np.arange(300, dtype=np.float32).reshape(3, 100)
COUNT = """<ir_version: 10, opset_import: ["": 21]>
    count (int64 n, int64 start) => (int64 y) {
        y = Loop(n, "", start) <body = step (int64 i, bool go, int64 sum) => (bool again, int64 more) {
            again = Identity(go)  more = Add(sum, i)
        }>
    }"""


def run_script(script):
    """In a process of its own, in which `count(n)` runs a loop of n steps."""
    prelude = f"""
import os, signal, sys, threading, time, weftnn
model = weftnn.load({parser.parse_model(COUNT).SerializeToString()!r}, threads=2, limits={{"loop_steps": 2**62}})
def count(n): return int(model.run({{"n": n, "start": 0}})["y"])
"""
    done = subprocess.run([sys.executable, "-c", prelude + textwrap.dedent(script)], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


@pytest.mark.parametrize("warm_up", ["count(3)", "pass"])
def test_ctrl_c_from_a_thread_that_runs_meanwhile_stops_a_loop(warm_up):
    script = f"""
        {warm_up}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            count(2**62)
        except KeyboardInterrupt:
            print("stopped, then", count(5))
    """
    assert run_script(script) == "stopped, then 10\n"


def test_a_signal_whose_handler_returns_leaves_the_run_whole():
    script = """
        refusals = set()
        def handler(*_):
            try: count(4)
            except weftnn.Error as error: refusals.add(str(error))
        signal.signal(signal.SIGALRM, handler)
        steps = 10**5
        while not refusals:
            steps *= 2
            signal.setitimer(signal.ITIMER_REAL, 0.005)
            assert count(steps) == steps * (steps - 1) // 2
        print(*refusals)
    """
    assert (
        run_script(script)
        == "a signal handler cannot call weft while it interrupts a run, nor can a function that weft calls\n"
    )


def test_the_interpreter_exits_while_daemon_threads_run():
    script = """
        def forever():
            while True: count(10)
        for _ in range(3): threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.1)
    """
    assert run_script(script) == ""


def test_a_fork_amid_other_threads_runs_leaves_the_child_a_working_model():
    script = """
        import warnings; warnings.simplefilter("ignore", DeprecationWarning)
        done = False
        def work():
            while not done: assert count(1000) == 499500
        threads = [threading.Thread(target=work) for _ in range(2)]
        for thread in threads: thread.start()
        statuses = set()
        for _ in range(20):
            if os.fork() == 0: os._exit(count(5))
            statuses.add(os.waitstatus_to_exitcode(os.wait()[1]))
        done = True
        print(statuses)
    """
    assert run_script(script) == "{10}\n"


def built(**options):
    builder = weftnn.GraphBuilder()
    return builder.build({"sortie é/0": builder.input("x:0", "float32", ["rows", 3]) @ W}, **options)


def save_with_external_data(path):
    built().save(path)
    proto = onnx.load(path)
    for tensor in proto.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    (path.parent / "parts").mkdir(exist_ok=True)
    onnx.save(proto, path, save_as_external_data=True, location="parts/weights.bin", size_threshold=1000)
    assert (path.parent / "parts/weights.bin").stat().st_size >= W.nbytes


def assert_survives(model):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert repr(copy) == repr(model)
    assert (copy.inputs, copy.threads) == (model.inputs, model.threads)
    assert_array_equal(copy.run({"x:0": X})["sortie é/0"], X @ W)


def test_a_built_model_is_pickled_with_its_options():
    assert_survives(built(backend="reference", threads=3, backend_options={"strict": True}))


def test_a_pickle_keeps_the_order_of_ports_and_their_free_sizes():
    builder = weftnn.GraphBuilder()
    z, a = builder.input("z", "float32", [("rows", 2), None]), builder.input("a", "float32", [None, 3])
    both = builder.concat([a, z], 0)
    model = builder.build({"y": builder.reshape(both, [3, both.shape[0]]), "b": -z, "same": both, "again": both})
    copy = pickle.loads(pickle.dumps(model))
    assert (list(copy.inputs), list(copy.outputs)) == (["z", "a"], ["y", "b", "same", "again"])
    assert_array_equal(copy.run({"z": X, "a": -X})["y"], np.vstack([-X, X]).reshape(3, 4))
    with pytest.raises(weftnn.Error, match="rows"):
        copy.run({"z": np.vstack([X, X]), "a": X})


@pytest.mark.parametrize("name", ["net.onnx", "NET.ONNX", "net.tosa", "net.json"])
def test_a_pickle_needs_none_of_the_files(tmp_path, name):
    built().save(tmp_path / name, shapes={"x:0": X.shape})
    model = weftnn.load(tmp_path / name)
    shutil.rmtree(tmp_path)
    assert_survives(model)


def test_a_pickle_holds_external_weights(tmp_path):
    save_with_external_data(tmp_path / "net.onnx")
    model = weftnn.load(tmp_path / "net.onnx")
    built().save(tmp_path / "net.onnx")
    shutil.rmtree(tmp_path)
    assert_survives(model)


def test_a_pickle_holds_the_external_weights_of_attributes_and_of_untaken_branches(tmp_path):
    proto = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]> g (bool c) => (float[3,100] y) {
        y = If(c) <then_branch = a() => (float[3,100] p) { p = Constant<value = float[1] {0}>() },
                   else_branch = b() => (float[3,100] q) { q = Neg(w) }> }""")
    first, second = (attribute.g for attribute in proto.graph.node[0].attribute)
    first.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(W, "v"))
    second.initializer.append(numpy_helper.from_array(W, "w"))
    apart = {"all_tensors_to_one_file": False, "convert_attribute": True}
    onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True, **apart)
    assert len(list(tmp_path.iterdir())) == 3
    copy = pickle.loads(pickle.dumps(weftnn.load(tmp_path / "net.onnx")))
    assert_array_equal([copy.run({"c": c})["y"] for c in (True, False)], [W, -W])


def test_a_spawned_process_takes_a_model():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_array_equal(pool.apply(built().run, [{"x:0": X}])["sortie é/0"], X @ W)


def test_a_pickle_of_the_first_release_opens():
    stored = (
        b"\x80\x04\x95{\x01\x00\x00\x00\x00\x00\x00\x8c\rweftnn._model\x94\x8c\t_unpickle\x94\x93\x94}\x94\x8c\nmodel.json\x94"
        b'B\x11\x01\x00\x00{\n  "format": "webnn-graph-json",\n  "version": 2,\n '
        b' "inputs": {\n    "x": {"dataType": "float32", "shape": ['
        b'1]}\n  },\n  "consts": {},\n  "nodes": [\n    {"id": "y", "o'
        b'p": "neg", "inputs": ["x"], "options": {"label":""}, "ou'
        b'tputs": ["y"]}\n  ],\n  "outputs": {\n    "y": "y"\n  }\n}\n\x94s'
        b"}\x94(\x8c\x07backend\x94\x8c\x00\x94\x8c\x07threads\x94K\x01\x8c\x0fbackend_options\x94}\x94u\x86\x94R\x94."
    )
    assert pickle.loads(stored).run({"x": np.float32([2])})["y"] == -2
