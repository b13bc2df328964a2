"""On a real scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import neyman as ny
from neyman.learners.stack import plan


class Cluster:
    def __init__(self, folder):
        self.file, self.processes = folder / "scheduler.json", []
        self.start("dask_scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        self.client = Client(scheduler_file=str(self.file), set_as_default=False, timeout=120)
        self.address = self.client.scheduler.address

    def start(self, program, *arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(self.file)]
        command = [sys.executable, "-m", f"distributed.cli.{program}", *common, *arguments]
        self.processes.append(subprocess.Popen(command, cwd=self.file.parent, stderr=subprocess.DEVNULL))

    def restore_two_workers(self):
        for _ in range(2 - len(self.client.nthreads())):
            self.start("dask_worker", "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")
        self.client.wait_for_workers(2, timeout=120)

    def jobs_done(self):
        """By each worker, since it started."""
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.client.close()
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(running):
    running.restore_two_workers()
    before = sum(running.jobs_done().values())
    running.worked = lambda: sum(running.jobs_done().values()) - before
    return running


def test_scoring_over_files_gives_the_same_rows_in_the_same_order(cluster, cli, rng):
    def events(shift):
        return pd.DataFrame({"x": rng.normal(shift, 1, 500), "kind": rng.choice(["e", "mu"], 500), "id": range(500)})

    ny.fit(events(0), events(1), exclude="id", effort="quick").save("m.onnx")
    for k in range(12):
        events(0).replace("mu", "tau" if k > 9 else "mu").to_parquet(f"part{k:02}.parquet")
    arguments = ("score", "m.onnx", "part*.parquet", "--keep", "id", "--cut", "x > -1", "--error", "-o")
    cli(*arguments, "here.csv")
    cli(*arguments, "there.csv", "--scheduler", cluster.address)
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes() and cluster.worked() >= 12
    with ny.on_cluster(cluster.file), pytest.warns(ny.NeymanWarning, match="'tau'") as caught:
        scores = ny.load("m.onnx").log_ratio("part*.parquet")
    assert len(scores) == 6000 and len(caught) == 1
    events(0).drop(columns="x").to_parquet("part05.parquet")
    assert "part05.parquet" in cli.error(*arguments, "there.csv", "--scheduler", cluster.address)
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()


@pytest.mark.parametrize(
    "options", [{}, {"event": "event", "folds": 2, "effort": "quick"}], ids=["stack", "event folds"]
)
@pytest.mark.long
def test_the_same_seed_gives_the_same_model(options, cluster, rng, monkeypatch):
    planned, apart = plan._networks, tuple(range(k, k + 1) for k in range(5))
    monkeypatch.setattr(plan, "_networks", lambda *sizes: replace(planned(*sizes), first=apart))
    h0, h1 = ({"event": np.arange(1600), "a": rng.normal(size=1600), "b": rng.normal(size=1600)} for _ in range(2))
    h1["b"] += 1.0 * (h1["a"] > 0) * (h1["b"] > 0)
    options = options | {"columns": ["a", "b"], "seed": 3}
    with ny.on_cluster(cluster.client):
        there = ny.fit(h0, h1, **options)
    assert cluster.worked() >= (2 if "event" in options else 11)
    assert there.graph == ny.fit(h0, h1, **options).graph


def test_the_default_glrt_gives_the_same_null(cluster, rng):
    samples = rng.normal(size=(200, 2)), rng.normal(size=(50, 2))
    with ny.on_cluster(cluster.address):
        there = ny.glrt(*samples, permutations=2999)
    np.testing.assert_array_equal(there.null, ny.glrt(*samples, permutations=2999).null)
    assert cluster.worked() >= 3


@pytest.mark.long
def test_refits_survive_a_worker_that_is_killed_in_their_midst(cluster, rng):
    samples = rng.normal(size=(300, 3)), rng.normal(0.2, 1, (60, 3))
    options = {"permutations": 599, "learner": ny.Network((20,)), "seed": 4}
    pids, done_at_kill = cluster.client.run(os.getpid), []

    def kill_a_busy_worker():
        while not done_at_kill:
            busy = [worker for worker, jobs in cluster.client.processing().items() if jobs]
            if busy and (done := cluster.worked()) >= 4:
                os.kill(pids[busy[0]], signal.SIGKILL)
                done_at_kill.append(done)
            time.sleep(0.01)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    with ny.on_cluster(cluster.address):
        there = ny.glrt(*samples, **options)
    assert done_at_kill and len(cluster.client.nthreads()) == 1
    here = ny.glrt(*samples, **options)
    assert there.statistic == here.statistic
    np.testing.assert_array_equal(there.null, here.null)


def test_a_scheduler_that_does_not_answer_is_named(cli, shift_model, monkeypatch):
    monkeypatch.setattr("neyman.cluster._SECONDS_TO_CONNECT", 0.3)
    shift_model.save("m.onnx")
    Path("x.csv").write_text("1\n2\n")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at {address}" in cli.error(
            "score", "m.onnx", "x.csv", "--scheduler", address
        )
    assert "no scheduler" in cli.error("score", "m.onnx", "x.csv", "--scheduler", "absent.json")
