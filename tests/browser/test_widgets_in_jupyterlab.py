"""Drives the widgets in real JupyterLab, served on 127.0.0.1, with the `chromium` on PATH."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
CELLS = {
    "import": "import minigrad as mg",
    "stepper": "mg.viz.stepper(lambda x: x * mg.sin(x), 2.0)",
    "explorer": "mg.viz.error_explorer()",
    "gallery": "mg.viz.op_gallery()",
    "descent": "mg.viz.descent(lambda x: x[0] ** 2 + 5 * x[1] ** 2, [2.0, 1.0])",
    "draw": (
        "x = mg.tensor([1.0, 2.0])\n"
        "with mg.Tape(x) as tape, mg.name_scope('<b>bold'):\n"
        "    y = mg.sum(x * x)\n"
        "mg.viz.draw(tape)"
    ),
    "plot": "ax = mg.viz.plot_error(mg.sin, 1.0)",
    "own plot": "import matplotlib.pyplot as plt\nlines = plt.plot([1, 2])",
    "live": (
        "with mg.viz.LiveLoss(50) as live:\n"
        "    for step in range(1, 51):\n"
        "        live.add(1 / step)"
    ),
    "last": "print('all', 'done')",
}
SETTINGS = {
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension:themes": {"theme": "JupyterLab Dark"},
}
SLOW = 180_000  # milliseconds


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def address(folder):
    """A function from a notebook's name to its URL on a server of our own."""
    home = folder / "home"
    for plugin, values in SETTINGS.items():
        path = home / "settings" / (plugin.replace(":", "/") + ".jupyterlab-settings")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    places = ["CONFIG", "DATA", "RUNTIME"]
    environment = os.environ | {f"JUPYTER_{p}_DIR": str(home / p.lower()) for p in places}
    environment |= {
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": secrets.token_hex(),
        "PYTHONPATH": str(ROOT),
    }
    environment.pop("MPLBACKEND", None)
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",  # the default one asks PyPI for a list
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = folder / "server.log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=output)
    try:
        deadline = time.monotonic() + SLOW / 1000
        while not list(home.glob("runtime/jpserver-*.html")):  # written after the JSON file
            running = server.poll() is None and time.monotonic() < deadline
            assert running, log.read_text(encoding="utf-8")
            time.sleep(0.2)
        info = json.loads(next(home.glob("runtime/jpserver-*.json")).read_text(encoding="utf-8"))
        yield lambda name: f"http://127.0.0.1:{info['port']}/doc/tree/{name}?token={info['token']}"
    finally:
        server.terminate()
        server.wait(60)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "The browser test needs `chromium` on PATH."
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


def open_notebook(browser, url):
    page = browser.new_page(viewport={"width": 1300, "height": 900})
    page.set_default_timeout(SLOW)
    page.goto(url)
    expect(page.locator(".jp-CodeCell")).to_have_count(len(CELLS), timeout=SLOW)
    page.evaluate("jupyterapp.restored")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    return page


def run(page, command):
    page.evaluate("async name => { await jupyterapp.commands.execute(name) }", command)


def output(page, name):
    return page.locator(".jp-CodeCell").nth(list(CELLS).index(name)).locator(".jp-OutputArea")


@pytest.fixture(scope="module")
def page(browser, address, folder):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "live.ipynb")
    page = open_notebook(browser, address("live.ipynb"))
    run(page, "notebook:run-all-cells")
    expect(output(page, "last")).to_contain_text("all done", timeout=SLOW)
    return page


def the_picture(area):
    """The one picture that is visible in a cell's output, which the browser could decode."""
    picture = area.locator("img:visible")
    expect(picture).to_have_count(1, timeout=SLOW)
    assert picture.evaluate("async img => { await img.decode(); return img.naturalWidth }") > 100
    return picture


def changes(area, action, text):
    """After the action the caption has this text, and the one picture is another."""
    before = the_picture(area).get_attribute("src")
    action()
    expect(area.locator(".minigrad-widget pre")).to_contain_text(text, timeout=SLOW)
    expect(area.locator("img:visible")).not_to_have_attribute("src", before, timeout=SLOW)
    the_picture(area)


def slide(area, place, key):
    return lambda: area.locator(".noUi-handle").nth(place).press(key)


def test_every_cell_shows_one_picture_and_no_warning(page):
    for name in list(CELLS)[1:-1]:
        the_picture(output(page, name))
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)


def test_stepper(page):
    area = output(page, "stepper")
    changes(area, area.get_by_role("button", name="Next").click, "Forward: v1 = sin(x)")
    changes(area, slide(area, 0, "End"), "contributions add")
    changes(area, area.get_by_role("button", name="Back").click, "Backward: v2 = multiply(x, v1)")


def test_error_explorer(page):
    area = output(page, "explorer")
    changes(area, slide(area, 1, "Home"), "h = 1.0e-16")
    changes(area, lambda: area.locator("select").first.select_option("log(x)"), "slope of log(x)")
    changes(area, slide(area, 0, "Home"), "no finite slope at x = -1")


def test_op_gallery(page):
    area = output(page, "gallery")
    changes(area, slide(area, 0, "End"), "at 4")
    changes(area, lambda: area.locator("select").first.select_option("math: square"), "value 16")


def test_descent(page):
    area = output(page, "descent")
    changes(area, slide(area, 1, "End"), "diverged")
    changes(area, slide(area, 0, "Home"), "f(2, 1) = 9")


def test_a_saved_copy_shows_its_pictures_with_no_kernel_and_no_trust(
    page, browser, address, folder
):
    run(page, "docmanager:save")
    notebook = nbformat.read(folder / "live.ipynb", as_version=4)
    assert "widgets" not in notebook.metadata
    notebook.cells[0].source += "  # changed by somebody, so its signature no longer holds"
    nbformat.write(notebook, folder / "copy.ipynb")
    copy = open_notebook(browser, address("copy.ipynb"))
    for name in list(CELLS)[1:-1]:
        assert the_picture(output(copy, name)).get_attribute("src").startswith("data:image/png")
