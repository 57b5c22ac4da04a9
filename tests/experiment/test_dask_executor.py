"""On a real scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

import tabplan_spec as tp
from tabplan_spec.core.problems import Place
from tabplan_spec.experiment.dask_executor import RemotePool
from tabplan_spec.interpreter.bundle import Bundle
from tests.calling import tabplan
from tests.experiment.specs import assert_same, data, spec

ROWS = "from,action,to,p,reward\ns,safe,T,1,1\ns,bold,T,0.5,{prize}\ns,bold,s,0.5,0.1\n"
LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, file = folder, stack, folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        self.workers = [self.start("worker", "--scheduler-file", file, "--nthreads=1", "--no-nanny") for _ in range(2)]
        self.client = stack.enter_context(Client(scheduler_file=str(file), set_as_default=False))
        self.client.wait_for_workers(2, timeout=120)
        self.address = self.client.scheduler.address

    def start(self, *words):
        command = [sys.executable, "-m", "dask", *words, *LOCAL]
        process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    tp.run(spec(steps=1)).summary  # noqa: B018 (compiles once, here, for the workers too)
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


def with_rows(folder, prize=4, **experiment):
    (folder / "rows.csv").write_text(ROWS.format(prize=prize))
    mdp = {"kind": "table", "discount": 0.9, "start": "s", "terminal": ["T"], "transitions": {"file": "rows.csv"}}
    (folder / "spec.json").write_text(json.dumps(data(mdp, **experiment), indent=1))
    return folder / "spec.json"


def test_a_client_gives_what_threads_give(cluster):
    loaded = spec(runs=16, episodes=10, sweep={"mdp.slip": [0.1, 0.3]})
    assert_same(tp.run(loaded, cluster=cluster.client), tp.run(loaded, workers=1))
    made = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(made.values()) >= 4 * 16


def test_the_command_takes_an_address(cluster, tmp_path):
    path = with_rows(tmp_path, runs=8, episodes=20)
    done = tabplan("run", path, "--cluster", cluster.address, "--out", tmp_path / "out")
    assert done.exit_code == 0, done.output
    assert_same(tp.load_results(tmp_path / "out"), tp.run(path))


def test_workers_need_none_of_the_specs_files(cluster, tmp_path):
    path = with_rows(tmp_path, runs=40, episodes=20)
    here = tp.run(path, agents="direct", optimum=False)

    def remove_files(done, total, doing):
        if doing != "building":
            path.unlink(missing_ok=True)
            (tmp_path / "rows.csv").unlink(missing_ok=True)

    assert_same(tp.run(path, agents="direct", cluster=cluster.client, optimum=False, progress=remove_files), here)
    assert not path.exists()


def test_a_failure_on_a_worker_is_located_in_the_spec(cluster, tmp_path):
    path = with_rows(tmp_path, prize=1.7e308, steps=1000)
    path.write_text(path.read_text().replace('"q-learning"', '{"preset": "q-learning", "initial_value": -1.7e308}'))
    with pytest.raises(tp.SpecError) as raised:
        tp.run(path, cluster=cluster.client, agents="direct")
    [problem] = raised.value.problems
    assert (problem.code, '"direct"' in problem.excerpt) == ("diverged", True)


def test_a_failure_that_only_workers_have_is_not_hidden(cluster):
    def break_runs():
        def fail(self):
            raise Place().error("missing-extra", "this worker has no Gymnasium")

        RemotePool._working_unpacked, RemotePool._unpacked = RemotePool._unpacked, fail

    cluster.client.run(break_runs)
    try:
        with pytest.raises(tp.SpecError, match=r"a worker failed on `direct`.*has no Gymnasium"):
            tp.run(spec(steps=10), cluster=cluster.client, agents="direct")
    finally:
        cluster.client.run(lambda: setattr(RemotePool, "_unpacked", RemotePool._working_unpacked))


def test_a_worker_of_another_release_refuses():
    with pytest.raises(RuntimeError, match="may differ"):
        RemotePool(Bundle.of(spec()), "0.0.0").run("direct", range(1))


@pytest.fixture
def own_cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def test_losing_a_worker_changes_nothing_and_losing_the_scheduler_is_said(own_cluster):
    def killing(process):
        return lambda done, total, doing: doing == "running" and done > total / 4 and process.kill()

    loaded = spec(runs=32, episodes=2000)
    here = tp.run(loaded)
    assert_same(tp.run(loaded, cluster=own_cluster.client, progress=killing(own_cluster.workers[0])), here)
    assert own_cluster.workers[0].poll() is not None
    with pytest.raises(tp.SpecError) as raised:
        tp.run(loaded, cluster=own_cluster.address, progress=killing(own_cluster.scheduler))
    assert raised.value.problems[0].code == "cluster-failed"
