"""A bundle is replaced whole, and is checked when it is opened."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest

from rbqe import Gate, Monitor, RbqeError
from rbqe.core.hashing import file_sha256
from rbqe.pipeline.bundle import Bundle
from rbqe.workflows.bundle import finish_update, write_bundle
from tests.faults import disk_full_after
from tests.service.bundles import SIZE, toy_bundle, toy_frame
from tests.toy_models import save_channel_model


@contextmanager
def as_if_killed(folder, copies):
    """Copy `folder` after every change to the name of a file, since a kill there would leave just that."""
    states, originals = [], {name: getattr(os, name) for name in ("replace", "rename", "unlink")}

    def watched(change):
        def run(*arguments, **named):
            change(*arguments, **named)
            states.append(shutil.copytree(folder, copies / str(len(states))))

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name, change in originals.items():
            patch.setattr(os, name, watched(change))
        yield states


def gate_and_models(folder):
    bundle = Bundle.open(folder)
    return bundle.gate.cutoff, *map(file_sha256, [bundle.primary, *bundle.referees.values()])


def visible_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def as_version_1(bundle):
    fields = json.loads((bundle / "bundle.json").read_text())
    del fields["files"]
    (bundle / "bundle.json").write_text(json.dumps(fields | {"format_version": 1}))


def replace_models(bundle):
    blue, red = (save_channel_model(bundle.parent / f"new{channel}", channel, SIZE) for channel in (2, 0))
    write_bundle(bundle, Gate(cutoff=0.3, referees=["green"]), ("blue", blue), {"green": red})


@pytest.mark.parametrize("version", [1, 2])
def test_a_kill_at_any_point_leaves_the_old_bundle_or_the_new_one(tmp_path, version):
    bundle = toy_bundle(tmp_path)
    if version == 1:
        as_version_1(bundle)
    (bundle / "notes.txt").write_text("mine")
    old = gate_and_models(bundle)
    with as_if_killed(bundle, tmp_path / "killed") as states:
        replace_models(bundle)
    new = gate_and_models(bundle)
    assert not set(old) & set(new)
    seen = [gate_and_models(state) for state in states]
    switch = seen.index(new)
    assert seen == [old] * switch + [new] * (len(seen) - switch) and 3 < switch < len(seen) - 6
    for state in states[switch:]:
        finish_update(state)
        assert not (state / ".update").exists() and visible_files(bundle).items() <= visible_files(state).items()
    assert (bundle / "notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_the_old_bundle(tmp_path):
    bundle = toy_bundle(tmp_path)
    before = visible_files(bundle)
    with disk_full_after(100), pytest.raises(RbqeError, match="Cannot write"):
        write_bundle(bundle, Gate(cutoff=0.3, referees=["green"]), None, {"green": tmp_path / "red.yaml"})
    assert visible_files(bundle) == before


def test_the_user_may_replace_the_gate_and_it_is_not_lost(tmp_path):
    bundle = toy_bundle(tmp_path)
    listed = json.loads((bundle / "bundle.json").read_text())["files"]
    assert listed == {name: file_sha256(bundle / name) for name in ("gate.json", "primary.onnx", "referee.onnx")}
    edit(bundle / "gate.json", cutoff=0.1)
    assert Monitor.load(bundle, backend="onnxruntime")(toy_frame(shift=10)).verdict == "accept"
    for _ in range(2):
        replace_models(bundle)
    assert [Gate.load(path).cutoff for path in bundle.glob("earlier-gate-*.json")] == [0.1]


@pytest.mark.parametrize("name", ["primary.onnx", "referee.onnx"])
def test_a_changed_model_is_called_damaged(tmp_path, name):
    path = toy_bundle(tmp_path) / name
    content = path.read_bytes()
    path.write_bytes(content[:100] + bytes(40) + content[140:])
    with pytest.raises(RbqeError, match=f"{name} is damaged: its checksum"):
        Monitor.load(path.parent)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("path", ["../red.yaml", "referee/../../red.yaml", "{home}/red.yaml", "..\\red.yaml", "C:red"])
def test_a_path_that_leaves_the_bundle_is_refused(tmp_path, version, path):
    manifest, path = toy_bundle(tmp_path) / "bundle.json", path.format(home=tmp_path)
    whole = manifest.read_text()
    for fields in ({"primary": path}, {"referees": {"green": path}}, {"files": {path: ""}}):
        manifest.write_text(whole)
        edit(manifest, format_version=version, **fields)
        with pytest.raises(RbqeError, match="is no path inside the bundle"):
            Bundle.open(manifest.parent)
    replace_models(manifest.parent)
    assert (tmp_path / "red.yaml").exists()
