"""The study runner, on one machine and on a cluster."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import pymc_heckbvs as hb
from pymc_heckbvs.command.main import main
from pymc_heckbvs.studies.metrics import with_errors
from pymc_heckbvs.support import cluster as watching

SMALL = {"small": {"n": 200, "p": 6}}
LASSO = ["adaptive-lasso"]
LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def fixed_choice(data, seed):
    return hb.HeckmanBVS("y ~ .", "s ~ .", data).submodel(
        ["x2", "x3", "x6"], list(data.attrs["selection"])
    )


def saved(path):
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as file,
    ):
        return file.execute("SELECT * FROM replicates").fetchall()
    return []


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_metrics_of_a_known_choice():
    table = hb.study({"eight": {"n": 99, "p": 8}}, {"fixed": fixed_choice}, 3, cores=1).table
    outcome, selection = (table.loc["eight", "fixed", e] for e in ("outcome", "selection"))
    truth, chosen = [1, 1, 1, 1, 1, 0, 0, 0], [0, 1, 1, 0, 0, 1, 0, 0]
    expected = [0, 2 / 5, 2 / 3, np.corrcoef(truth, chosen)[0, 1], 0]
    names = ["true_model_rate", "sensitivity", "specificity", "mcc", "small_effect"]
    assert outcome[names].tolist() == pytest.approx(expected)
    assert selection[names].tolist() == pytest.approx([1] * 5)


@given(st.integers(0, 1000))
def test_monte_carlo_errors_against_the_bootstrap(seed):
    rng = np.random.default_rng(seed)
    tp, fp = rng.binomial(5, 0.8, 200), rng.binomial(20, 0.05, 200)
    counts = np.column_stack([tp, 5 - tp, fp, 20 - fp, (tp == 5) & (fp == 0), tp > 3]).astype(float)
    found = with_errors(counts)
    assert found["sensitivity_mcse"] == pytest.approx(pd.Series(tp / 5).sem())
    again = [with_errors(counts[rng.integers(200, size=200)])["mcc"] for _ in range(400)]
    assert found["mcc_mcse"] == pytest.approx(np.std(again), rel=0.15)


def test_a_replicate_depends_on_nothing_else_in_the_study():
    alone = hb.study(SMALL, ["default"], 3, cores=1, random_seed=5)
    among = hb.study({"other": {"p": 5}} | SMALL, [*LASSO, "default"], 4, cores=2, random_seed=5)
    pd.testing.assert_frame_equal(among.terms.loc[alone.terms.index], alone.terms)
    seed = int(alone.replicates["seed"].iloc[2])
    again = hb.Method()(hb.simulate(**SMALL["small"], random_seed=seed), seed)
    assert again.inclusion["pip"].tolist() == alone.terms["pip"].iloc[-12:].tolist()


def test_failures_are_counted_and_left_out():
    def fragile(data, seed):
        if seed % 3 == 0:
            raise ArithmeticError("no luck")
        return hb.Method("adaptive_lasso")(data, seed)

    with pytest.warns(hb.SearchWarning, match="fragile failed on .* ArithmeticError: no luck"):
        study = hb.study(SMALL, {"fragile": fragile}, 12, cores=1, random_seed=1)
    failed = (study.replicates["seed"] % 3 == 0).sum()
    assert study.table[["failed", "replicates"]].to_numpy().tolist() == [[failed, 12 - failed]] * 2


def test_a_method_that_kills_its_process_fails_alone():
    def deadly(data, seed):
        if seed == doomed:
            os._exit(1)
        return hb.HeckmanBVS("y ~ .", "s ~ .", data).full_model

    doomed = (
        hb.study(SMALL, {"f": fixed_choice}, 5, cores=1, random_seed=1).replicates["seed"].iloc[1]
    )
    with pytest.warns(hb.SearchWarning, match="failed on 1 of 5 .* process died"):
        hb.study(SMALL, {"deadly": deadly}, 5, cores=2, random_seed=1)


def test_a_killed_run_resumes(tmp_path, capsys):
    path = tmp_path / "study.sqlite"
    words = ["study", "--n", "200", "--p", "6", "--methods", *LASSO, "--replicates", "60"]
    resumable = [*words, "--checkpoint", str(path), "--format", "json"]
    command = [sys.executable, "-m", "pymc_heckbvs", *resumable, "--seed", "3", "--cores", "2"]
    with subprocess.Popen(command, start_new_session=True) as run:
        wait_for(lambda: len(saved(path)) >= 5)
        os.killpg(run.pid, signal.SIGKILL)
    assert main([*resumable, "--cores", "1", "--replicates", "1"]) == 0  # undoes any half write
    before = saved(path)
    assert 5 <= len(before) < 60
    capsys.readouterr()
    assert main([*resumable, "--cores", "1"]) == 0
    resumed = json.loads(capsys.readouterr().out)
    assert saved(path)[: len(before)] == before  # times included, so none ran again
    main([*words, "--seed", "3", "--cores", "1", "--format", "json"])
    assert resumed == json.loads(capsys.readouterr().out)


def test_an_interrupt_returns_what_has_finished():
    calls = iter(range(9))

    def impatient(data, seed):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return fixed_choice(data, seed)

    with pytest.warns(hb.SearchWarning, match="interrupted after 2 of 9"):
        study = hb.study(SMALL, {"impatient": impatient}, 9, cores=1)
    assert not study.complete


def test_a_checkpoint_of_another_study_is_refused(tmp_path):
    run = partial(hb.study, replicates=1, checkpoint=tmp_path / "kept", cores=1)
    run(SMALL, {"m": "adaptive-lasso"}, random_seed=1)
    for arguments, seed, cause in (
        ((SMALL, LASSO), 2, "random seed"),
        (({"small": {"n": 200, "p": 6, "rho": 0.4}}, LASSO), 1, "design 'small'"),
        ((SMALL, {"m": hb.Method("adaptive_lasso", options={"penalties": 9})}), 1, "method 'm'"),
    ):
        with pytest.raises(hb.InputError, match=f"The {cause} is not the one"):
            run(*arguments, random_seed=seed)
    (tmp_path / "notes.csv").write_text("a,b\n" * 500)
    with pytest.raises(hb.InputError, match="not a database"):
        run(SMALL, checkpoint=tmp_path / "notes.csv")
    assert (tmp_path / "notes.csv").read_text() == "a,b\n" * 500


def test_a_checkpoint_from_when_the_paper_was_the_default_goes_on_only_under_it(tmp_path):
    run = partial(hb.study, SMALL, replicates=1, checkpoint=tmp_path / "kept", random_seed=1)
    run({"m": "adaptive-lasso"}, cores=1)
    with contextlib.closing(sqlite3.connect(tmp_path / "kept", autocommit=True)) as database:
        as_written = "Method(call='search', model={}, options={})"
        database.execute("UPDATE definitions SET text = ? WHERE name LIKE 'method%'", [as_written])
    with pytest.raises(hb.InputError, match="The method 'm' is not the one"):
        run({"m": "default"}, cores=1)
    assert run({"m": "paper"}, cores=1).complete


CHANGES = [
    "def method(data, seed): return search(data, max_terms={})",
    "def method(data, seed): return (lambda: search(data, max_terms={}))()",
    "def method(data, seed): return search(data, max_terms=seed in {{0, {}}})",
    "def method(data, seed): return search(data, max_terms=MOST)\nMOST = {}",
    "def method(data, seed): return helper(data)\ndef helper(d): return search(d, max_terms={})",
    "def method(data, seed, most=np.where(np.arange(5000) == 99, {}, 0)): return search(data)",
    "class Own:\n def __call__(self, d, seed): return search(d)\nmethod = Own()\nmethod.k = {}",
]


@pytest.mark.parametrize("source", CHANGES)
def test_a_function_that_has_changed_is_refused(source, tmp_path):
    def run(number, prefix=""):
        scope = {"np": np, "search": lambda data, **options: fixed_choice(data, 0)}
        exec(prefix + source.format(number), scope)
        return hb.study(SMALL, {"m": scope["method"]}, 1, checkpoint=tmp_path / "kept", cores=1)

    assert run(1).terms.equals(run(1, prefix="# on other lines\n").terms)
    with pytest.raises(hb.InputError, match="The method 'm' is not the one"):
        run(8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"designs": [1]}, "designs must be a dictionary"),
        ({"designs": {"a": {"rows": 9}}}, "design 'a' cannot be simulated"),
        ({"designs": {"a": lambda random_seed: pd.DataFrame()}}, "must return a pandas frame"),
        ({"methods": ["lasso"]}, "A method must be one of"),
        ({"methods": {"m": lambda data, seed: 1}}, "must return a result or a Submodel"),
        ({"replicates": 10**7}, "at most 1,000,000"),
        ({"cluster": "tcp://"}, "cluster must be a dask"),
    ],
)
def test_bad_studies_are_refused(arguments, cause):
    with pytest.raises(hb.InputError, match=cause):
        hb.study(**{"designs": SMALL, "replicates": 1} | arguments)


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, **LOCAL) as cluster, Client(cluster) as connected:
        yield connected


def test_a_cluster_that_loses_a_worker_gives_the_same_study(client, tmp_path):
    victim, path, at_death = next(iter(client.run(os.getpid).values())), tmp_path / "kept", []

    def kill():
        wait_for(lambda: len(saved(path)) >= 6)
        os.kill(victim, signal.SIGKILL)
        at_death.append(len(saved(path)))

    run = partial(hb.study, SMALL, ["default", *LASSO], 20, random_seed=1)
    (killer := threading.Thread(target=kill)).start()
    remote = run(cluster=client, checkpoint=path)
    killer.join()
    assert at_death[0] < 40
    pd.testing.assert_frame_equal(remote.terms, run(cores=1).terms)
    wait_for(lambda: len(client.nthreads()) == 2)


def die(data, seed):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_cluster_whose_only_worker_keeps_dying_is_an_error(monkeypatch):
    monkeypatch.setattr(watching, "_MOST_WIPEOUTS", 1)
    with (
        LocalCluster(n_workers=1, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as alone,
        pytest.raises(hb.InputError, match="workers keep dying"),
    ):
        hb.study(SMALL, {"m": die}, 200, cluster=alone)


def test_a_cluster_with_no_worker_left_is_an_error(data):
    with (
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as empty,
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
    ):
        with pytest.raises(hb.InputError, match="no worker for 2s"):
            hb.study(SMALL, LASSO, 2, cluster=empty)
        with pytest.raises(hb.InputError, match="no worker for 2s"):
            hb.HeckmanBVS("y ~ .", "s ~ .", data).search(cluster=empty)


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("kind", ["search", "spike and slab", "blanks", "linear", "checks"])
def test_chains_and_checks_on_a_cluster_are_the_local_ones(client, data, kind):
    model, before = hb.HeckmanBVS("y ~ .", "s ~ .", data), tasks_run(client)
    blanks, rough = data.assign(x1=data["x1"].mask(data.index % 9 == 0)), {"tolerance": 0.1}

    def checks(**where):
        result = model.search(random_seed=1)
        return result.audit(2, **where).table, result.sensitivity([0.02], **where).inclusion

    select = {
        "search": model.search,
        "spike and slab": partial(model.spike_and_slab, **rough),
        "blanks": partial(hb.HeckmanBVS("y ~ .", "s ~ .", blanks).search, **rough),
        "linear": partial(hb.LinearBVS("y ~ . - s", blanks).search, **rough),
    }.get(kind)
    run = checks if select is None else lambda **where: [select(random_seed=1, **where).inclusion]
    for local, remote in zip(run(), run(cluster=client), strict=True):
        pd.testing.assert_frame_equal(local, remote, check_exact=True)
    assert tasks_run(client) > before


def test_the_command_takes_a_scheduler(client, capsys):
    words, before = ["demo", "--seed", "1", "--format", "csv"], tasks_run(client)
    assert main([*words, "--scheduler", client.scheduler.address]) == 0
    remote = capsys.readouterr().out
    assert tasks_run(client) > before
    main(words)
    assert capsys.readouterr().out == remote
