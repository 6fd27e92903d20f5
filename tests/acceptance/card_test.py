"""The card that a notebook shows for an error is laid out well by a real browser."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.python

WIDTH = 360
MARKUP = "</pre></details><script>window.serviceRan = true</script>"

# Prints markup and a long log, and crashes under 40 frames that all differ.
SERVICE = r"""
#include <stdio.h>

void ping(int depth);
void pong(int depth) { ping(depth - 1); }

void ping(int depth) {
  if (depth == 0) *(volatile int*)NULL = 1;
  pong(depth);
}

int main(void) {
  puts("MARKUP \u202egnp.exe");
  fflush(stdout);
  for (int i = 1; i <= 100; ++i) fprintf(stderr, "loaded /opt/%080d.so, module %d\n", 0, i);
  ping(20);
}
""".replace("MARKUP", MARKUP)

# The rules for <pre> are JupyterLab's. The script leaves its measurements in the page's title.
PAGE = """<!doctype html><meta charset="utf-8">
<style>pre { white-space: pre-wrap; word-break: break-all }</style>
<div id="card">CARD</div>
<script>
const card = document.getElementById("card");
const layout = {
  windowWidth: innerWidth,
  pageWidth: document.documentElement.scrollWidth,
  visibleText: card.innerText,
  foldsOpen: [...card.querySelectorAll("details")].map(fold => fold.open),
  serviceRan: "serviceRan" in window,
  splitWords: [],
};
for (const fold of card.querySelectorAll("details")) fold.open = true;
layout.unfoldedWidth = document.documentElement.scrollWidth;
layout.unfoldedText = card.innerText;
const texts = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  for (const word of texts.currentNode.data.matchAll(/\\S+/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    const tops = new Set([...range.getClientRects()].map(rectangle => rectangle.top));
    if (tops.size > 1) layout.splitWords.push(word[0]);
  }
}
top.document.title = JSON.stringify(layout);
</script>"""


def lay_out(view):
    """Shows a view in Chromium, and returns the measurements that PAGE takes."""
    # Chromium's own window cannot be narrower than 500 pixels, but a frame can.
    page = html.escape(PAGE.replace("CARD", view._repr_html_()))
    path = Path("card.html").resolve()
    path.write_text(f'<iframe width="{WIDTH}" height="5000" srcdoc="{page}"></iframe>', "utf-8-sig")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    done = subprocess.run(
        ["chromium", *flags, "--dump-dom", path.as_uri()],
        # Chromium needs a home that it can write to. It also makes a socket in TMPDIR, and the
        # test's own TMPDIR can be longer than a socket's path may be.
        env={"PATH": os.environ["PATH"], "HOME": str(path.parent)},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    title = re.search("<title>(.*?)</title>", done.stdout)
    assert title, done.stderr
    return json.loads(html.unescape(title[1]))


def assert_fits(layout):
    assert layout["splitWords"] == []
    assert layout["pageWidth"] == layout["unfoldedWidth"] == layout["windowWidth"] == WIDTH


def test_a_crash_fits_a_narrow_window_folds_and_stays_text():
    import gym_spotter as spotter

    # The summary quotes this name, which has hyphens and is wider than the window.
    program = "./a-service" + "-with-a-long-name" * 4
    Path("service.c").write_text(SERVICE)
    subprocess.check_call(["gcc", "-g", "service.c", "-o", program])
    with pytest.raises(spotter.ServiceError) as caught:
        spotter.make(command=[program], device="cpu")
    error = caught.value
    assert error.signal == "SIGSEGV"

    layout = lay_out(error)
    assert_fits(layout)
    visible, unfolded = layout["visibleText"].splitlines(), layout["unfoldedText"].splitlines()
    assert layout["visibleText"].startswith(f"{error.summary}\nhint: {error.hint}\n")

    assert layout["foldsOpen"] == [False, False]
    frames, log = error.stack.splitlines(), error.stderr_tail.splitlines()
    assert frames[0] in visible and frames[-1] not in visible
    assert log[-1] in visible and log[0] not in visible
    assert [line for line in unfolded if line in frames + log] == frames + log

    assert not layout["serviceRan"]
    assert f"{MARKUP} \\u202egnp.exe" in visible


def test_a_table_fits_a_narrow_window():
    import gym_spotter as spotter

    assert_fits(lay_out(spotter.doctor()))
