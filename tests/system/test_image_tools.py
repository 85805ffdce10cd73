# SPDX-License-Identifier: LGPL-2.1-or-later
"""An agent can work in the base image: it builds programs, and installs them with pip and npm."""

import json

import pytest

from harness.client import Laptop
from harness.packages import write_wheel

EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "compiled"};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
SETUP = """from setuptools import Extension, setup
setup(name="native", version="1", ext_modules=[Extension("native", ["native.c"])])
"""


@pytest.fixture(scope="module")
def box(shared_sandbox):
    return shared_sandbox


@pytest.fixture(scope="module")
def laptop():
    with Laptop("alice") as one:
        one.croft("ssh-config", "--install")
        yield one


def sh(box, script, user="user"):
    return box.exec(f"set -e; {script}", flags=["--user", user], timeout=400).text


def put(box, path, content):
    box.owner.croft("cp", "-", f"{box}:{path}", input=content)


def put_wheel(box, folder, name):
    path = write_wheel(folder, name)
    box.owner.croft("cp", path, f"{box}:/tmp/wheels/{path.name}")


def pip(box, arguments, user="user", program="pip"):
    """With no flag of its own: the variables only stand in for the index."""
    printed = sh(box, f"PIP_NO_INDEX=1 PIP_FIND_LINKS=/tmp/wheels {program} {arguments} 2>&1", user)
    assert "WARNING" not in printed


def put_npm_package(box, name):
    put(box, f"/tmp/{name}/package/package.json",
        json.dumps({"name": name, "version": "1.0.0", "bin": "main.js"}))
    put(box, f"/tmp/{name}/package/main.js", f"#!/usr/bin/env node\nconsole.log('{name}')\n")
    sh(box, f"tar -C /tmp/{name} -czf /tmp/{name}.tgz package")
    return f"/tmp/{name}.tgz"


def assert_runs_at_every_door(box, laptop, program, user="user"):
    flags = ["--user", user]
    assert box.exec(program, flags=flags).text == program
    assert box.exec("env", program, flags=flags).text == program
    # As E2B's SDK runs a command.
    assert box.exec("bash", "-lc", program, flags=flags).text == program
    assert laptop.ssh(f"{user}@{box}.croft", program).text == program
    typed = laptop.ssh("-tt", f"{user}@{box}.croft", input=f'echo "<$({program})>"; exit\n')
    assert f"<{program}>" in typed.text


def test_the_tools_are_there(box):
    programs = ("python pip pip3 node npm npx cc gcc g++ make jq tmux patch unzip wget curl git "
                "ss pgrep editor nano vi").split()
    assert sh(box, f"for each in {' '.join(programs)}; do hash $each || echo $each; done") == ""
    assert sh(box, "node -p '6 * 7'") == "42"


def test_make_compiles_a_program(box):
    put(box, "answer.c", '#include <stdio.h>\nint main(void) { printf("%d", 6 * 7); }\n')
    assert sh(box, "make -s answer; ./answer") == "42"


def test_pip_installs_for_the_user(box, folder):
    put_wheel(box, folder, "plain")
    pip(box, "install plain")
    assert sh(box, "plain; python -c 'import plain; print(plain.__file__)'").startswith(
        "plain\n/home/user/.local/")


@pytest.mark.slow
@pytest.mark.parametrize("user", ["user", "root"])
def test_what_pip_installs_runs_at_every_door(box, laptop, folder, user):
    name = f"pip_of_{user}"
    put_wheel(box, folder, name)
    pip(box, f"install {name}", user)
    for runner in {user, "user"}:
        assert_runs_at_every_door(box, laptop, name, runner)


@pytest.mark.slow
@pytest.mark.parametrize("user", ["user", "root"])
def test_what_npm_installs_runs_at_every_door(box, laptop, user):
    name = f"npm-of-{user}"
    sh(box, f"npm install --offline -g {put_npm_package(box, name)}", user)
    for runner in {user, "user"}:
        assert_runs_at_every_door(box, laptop, name, runner)


@pytest.mark.slow
def test_sudo_installs_for_everybody(box):
    sh(box, f"sudo npm install --offline -g {put_npm_package(box, 'by-sudo')}")
    assert sh(box, "by-sudo; sudo by-sudo").split() == ["by-sudo"] * 2


@pytest.mark.slow
def test_root_upgrades_a_package_of_debians(sandbox, folder):
    put_wheel(sandbox, folder, "wheel")
    pip(sandbox, "install --upgrade wheel", "root")
    assert sh(sandbox, "wheel; dpkg --verify python3-wheel") == "wheel"


@pytest.mark.slow
def test_root_upgrades_setuptools(sandbox, folder):
    """It is an egg, not a wheel, so on Debian 13 pip removes Debian's copy."""
    put_wheel(sandbox, folder, "setuptools")
    pip(sandbox, "install --upgrade setuptools", "root")
    assert sh(sandbox, "python -c 'import setuptools; setuptools.main()'") == "setuptools"


@pytest.mark.slow
def test_a_virtual_environment_has_pip(box, folder):
    put_wheel(box, folder, "apart")
    sh(box, "python -m venv venv")
    pip(box, "install apart", program="venv/bin/pip")
    assert sh(box, "venv/bin/apart; ! command -v apart") == "apart"


@pytest.mark.slow
def test_pip_compiles_an_extension(box):
    put(box, "source/native.c", EXTENSION)
    put(box, "source/setup.py", SETUP)
    sh(box, "pip install --no-index --no-build-isolation ./source")
    assert sh(box, "python -c 'import native; print(native.__doc__)'") == "compiled"


@pytest.mark.slow
def test_cxx_and_tmux_work(box):
    put(box, "hello.cc", '#include <iostream>\nint main() { std::cout << "hello"; }\n')
    assert sh(box, """make -s hello; tmux new -d './hello >said; tmux wait -S done; sleep 60'
                      timeout 60 tmux wait done; cat said; tmux kill-server""") == "hello"
