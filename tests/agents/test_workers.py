"""Real processes: local workers, a Dask cluster on loopback, and kills."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import Parallel, delayed

from pfa_agents import Task, compare, explore_in_parallel
from pfa_agents.cli.main import main
from pfa_agents.training.cluster import workers
from pfa_gym.data.storage import digest
from tests.agents.toys import TOY, figures, stamps, tiny

ROOT = Path(__file__).parents[2]
FOLDERS = os.pathsep.join(str(ROOT / folder) for folder in ("", "envs", "agents"))
ENVIRONMENT = {**os.environ, "PYTHONPATH": FOLDERS}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture
def start(tmp_path):
    """Start Python in a folder of its own, and end it with the test."""
    started = []

    def start(*arguments):
        (folder := tmp_path / f"process-{len(started)}").mkdir()
        command = [sys.executable, *arguments]
        started.append(subprocess.Popen(command, cwd=folder, env=ENVIRONMENT))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def explored(**where):
    episodes = explore_in_parallel(Task(TOY), 1003, seed=4, progress=False, **where)
    assert episodes.n_steps == 1003
    assert len({rows.tobytes() for rows in episodes.observations}) == len(episodes)
    return digest([vars(rollout) for rollout in episodes.rollouts])


def test_exploring_on_local_workers_equals_exploring_serially():
    assert explored(jobs=2) == explored(jobs=1) != explored(jobs=1, parts=3)


@pytest.mark.parametrize(("jobs", "steps"), [(1, 250), (2, 50)])
def test_the_steps_taken_outlive_a_part_that_fails(jobs, steps):
    calls = count(1)

    def policy(observation):
        if next(calls) > steps:
            raise RuntimeError("the robot broke")
        return np.zeros(1, np.float32)

    with pytest.raises(RuntimeError, match="robot broke") as caught:
        explore_in_parallel(Task(TOY), 800, policy, jobs=jobs, progress=False)
    assert caught.value.episodes.n_steps == steps


def test_local_workers_equal_serial_runs_and_survive_a_crash(tmp_path):
    crashing = tiny({"fault": "crash"}, representations=["pfa"], seeds=[0])
    sound = tiny(representations=["pfa"])
    crashed, parallel = compare([crashing, sound], tmp_path / "parallel", jobs=2, progress=False)
    assert list(crashed.failures) == ["Toy-v0, pfa, seed 0"]
    assert len(figures(parallel)) == 2
    assert figures(parallel) == figures(compare(sound, tmp_path, jobs=1, progress=False)[0])


def test_dask_equals_serial_runs_though_a_worker_is_killed(tmp_path, start):
    experiment = tiny(seeds=range(4))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as cluster,
        Client(cluster, set_as_default=False) as observer,
    ):
        address = cluster.scheduler_address
        options = "--no-nanny --nthreads 2 --no-dashboard --host 127.0.0.1"
        options += " --dashboard-address 127.0.0.1:0"
        processes = [
            start("-m", "distributed.cli.dask_worker", address, *options.split()) for _ in range(2)
        ]
        observer.wait_for_workers(2, timeout=300)
        pids = observer.run(os.getpid)
        assert explored(scheduler=address) == explored(jobs=1)

        def kill_a_busy_worker():
            wait_for(lambda: stamps(tmp_path / "dask"))
            busy = wait_for(lambda: [name for name, on in observer.processing().items() if on])
            next(worker for worker in processes if worker.pid == pids[busy[0]]).kill()
            return len(stamps(tmp_path / "dask"))

        with ThreadPoolExecutor() as pool:
            killing = pool.submit(kill_a_busy_worker)
            (report,) = compare(experiment, tmp_path / "dask", scheduler=address, progress=False)
        assert 0 < killing.result() < 8

    assert len(figures(report)) == 8
    assert figures(report) == figures(compare(experiment, tmp_path, jobs=1, progress=False)[0])
    assert not list(tmp_path.glob("process-*/**/*.json"))


def test_a_cluster_of_one_thread_does_the_work():
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster,
        workers(-1, cluster.scheduler_address),
    ):
        assert Parallel()([delayed(threading.get_ident)()]) != [threading.get_ident()]


def test_the_command_resumes_after_a_kill(tmp_path, start):
    arguments = ["compare", TOY, "--representations", "raw", "--steps", "1024", "--seeds", "6"]
    arguments += ["--learning-rates", "1e-3", "--jobs", "1", "--folder", str(tmp_path)]
    process = start("-c", "from pfa_agents.cli.main import main; main()", *arguments)
    wait_for(lambda: stamps(tmp_path))
    process.kill()
    process.wait()
    before = stamps(tmp_path)
    main(arguments)
    assert len(stamps(tmp_path)) == 6
    assert before.items() < stamps(tmp_path).items()
