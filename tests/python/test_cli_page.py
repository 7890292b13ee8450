"""The page of `weft inspect --html`, opened from its file in headless Chromium."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cli_support import output_of
from onnx_support import model_of, save, weights

CHROMIUM = shutil.which("chromium-headless-shell")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium-headless-shell")

# Runs before the page's own script. A test acts through the document alone, as a user does.
TOOLS = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const nameOf = (box) => box.querySelector("title").textContent;
const boxOf = (name) => all(".box:not(.distant)").find((box) => nameOf(box) === name);
const click = (target) => target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const enter = () => one("#search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
function type(text) {
  one("#search").value = text;
  one("#search").dispatchEvent(new Event("input"));
}
function isInSight(box) {
  const { x, y, width, height } = box.getBoundingClientRect();
  return document.elementFromPoint(x + width / 2, y + height / 2)?.closest(".box") === box;
}
function report(result) {
  const ascii = JSON.stringify({ errors, result }).replace(/[^ -~]/g,
    (unit) => "\\\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0"));
  document.documentElement.textContent = `report:${btoa(ascii)}`;
}
</script>"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_page(model, script, *options):
    """What `script`, the body of a function, returns once the model's page has loaded."""
    assert not output_of("inspect", save(Path("net.onnx"), model), "--html", "net.html", *options)
    page = Path("net.html").read_text().replace("<body>", f"<body>{TOOLS}", 1)
    Path("test.html").write_text(
        f"{page}<script>addEventListener('load', () => report((() => {{{script}}})()))</script>"
    )
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--no-sandbox", "--disable-gpu", "--user-data-dir=profile", "--window-size=1200,800", "--dump-dom"]
    command = [CHROMIUM, *offline, *flags, Path("test.html").resolve().as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    report = json.loads(base64.b64decode(re.search(r"^<html.*>report:([^<]+)", document, re.M)[1]))
    assert report["errors"] == []
    return report["result"]


def small_model():
    text = """(float[n,256] x) => (float[n,256] y) {
        product = MatMul(x, w)  positive = Relu(product)  size = Shape(x)  y = Reshape(positive, size) }"""
    return model_of(text, w=weights(256, 256))


def test_the_graph_is_drawn_and_leads_from_node_to_node():
    script = """
        const drawn = all(".box").map(nameOf);
        click(boxOf("Relu positive"));
        const details = one("#details").innerText;
        click(all("#details button").at(-1));
        const reader = nameOf(one(".box.chosen"));
        type("SHAPE size");
        enter();
        return [drawn, details, reader, nameOf(one(".box.chosen")), one("#folded").checked, one("#legend").hidden];"""
    drawn, details, *rest = in_page(small_model(), script)
    assert drawn == ["input x", "MatMul product", "Relu positive", "Reshape y", "output y"]
    assert "product float32[1,256]" in details
    assert rest == ["Reshape y", "Shape size", True, True]


def test_time_colours_the_nodes():
    script = """
        const colour = (name) => getComputedStyle(boxOf(name).querySelector("rect")).fill.match(/\\d+/g).map(Number);
        const texts = ["#heading", "#results span"].map((selector) => one(selector).textContent);
        return [colour("MatMul product"), colour("Relu positive"), ...texts];"""
    (red, green, blue), *rest = in_page(small_model(), script, "--profile", "--shape", "x=256x256")
    assert red > 2 * max(green, blue)
    assert rest == [[255, 255, 255], "Slowest nodes", "product"]


def test_names_stay_text():
    names = [
        "</script><script>errors.push(1)</script>",
        '<img src=x onerror="errors.push(2)">',
        "<!--<script>",
        "&lt;é\u2028",
    ]
    model = model_of("(float[2] x) => (float[2] y) { a = Neg(x)  b = Neg(a)  c = Neg(b)  y = Neg(c) }")
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = "__proto__"
    script = """
        type("neg");
        const headings = all("#results button").map((row) => (click(row), one("#details h2").textContent));
        return [all(".box").map(nameOf), headings, all("img").length];"""
    shown = [f"Neg {name}" for name in names]
    assert in_page(model, script) == [["input __proto__", *shown, "output y"], shown, 0]


def test_two_thousand_nodes():
    # Residual blocks, each of which also reads a tensor from far above.
    blocks = "".join(
        f"a{n} = Relu(t{n})  b{n} = Tanh(t{n})  c{n} = Sum(a{n}, b{n}, t{n // 2})  t{n + 1} = Add(c{n}, t{n})  "
        for n in range(500)
    )
    script = """
        const places = all(".box").map((box) => box.getBoundingClientRect());
        const overlaps = places.filter((a, index) => places.slice(0, index).some(
          (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length;
        const tops = new Map(all(".box:not(.distant)").map((box) => [nameOf(box), box.getBoundingClientRect().top]));
        const upwards = [...Array(500).keys()].filter((n) => tops.get(`Sum c${n}`) >= tops.get(`Add t${n + 1}`)).length;
        const wasInSight = isInSight(boxOf("Tanh b498"));
        type("tanh b498");
        enter();
        const search = [wasInSight, isInSight(boxOf("Tanh b498")), one("#heading").textContent];
        const distant = all(".distant").at(-1);
        click(distant);
        return [tops.size, overlaps, upwards, search, isInSight(boxOf(nameOf(distant))), all("*").length];"""
    *results, elements = in_page(model_of(f"(float[4] t0) => (float[4] t500) {{ {blocks} }}"), script)
    assert results == [2002, 0, 0, [False, True, "1 found"], True]
    assert elements < 10 * 2000


def test_nodes_are_grouped_by_module_and_named_whole():
    model = model_of(f"(float[4] t0) => (float[4] t400) {{ {' '.join(f't{n + 1} = Neg(t{n})' for n in range(400))} }}")
    long = "a_layer_whose_name_is_longer_than_any_box_of_a_fixed_width"
    for number, node in enumerate(model.graph.node):
        node.name = f"/model/block.{number // 100}/{long}/Neg_{number}"
    script = """
        const counts = [all(".box").length];
        const first = nameOf(one(".module"));
        click(one(".module"));
        counts.push(all(".box").length);
        type("neg_333");
        enter();
        const chosen = one(".box.chosen");
        const { width } = chosen.querySelector("rect").getBBox();
        const fits = [...chosen.querySelectorAll("text")].every((text) => text.getBBox().width < width);
        const shown = [chosen.querySelectorAll("text")[1].textContent, fits, isInSight(chosen)];
        counts.push(all(".box").length);
        click(all("#details button").find((button) => button.textContent === "Close /model/block.3"));
        counts.push(all(".box").length, all(".module.found").length);
        one("#grouped").click();
        return [first, shown, [...counts, all(".box").length]];"""
    assert in_page(model, script) == [
        f"100 nodes /model/block.0/{long}",
        [f"/model/block.3/{long}/Neg_333", True, True],
        [6, 105, 204, 105, 1, 402],
    ]
