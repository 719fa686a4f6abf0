"""Open a page in a real browser, and return what that made of it."""

import json
import re
import shutil
import subprocess
from html import unescape

import pytest

_PROBE = """<body><iframe src="%s" width="360" onload="
const page = this.contentDocument, all = s => [...page.querySelectorAll(s)];
const style = s => all(s).map(e => getComputedStyle(e).fontSize);
document.body.textContent = JSON.stringify({
  title: page.title,
  foreign: all('script, img, link, iframe').length,
  cells: all('td').map(cell => cell.textContent),
  charts: all('svg').map(svg => Math.min(svg.getBBox().width, svg.getBBox().height)),
  dots: all('.timeline circle').map(dot => dot.getBoundingClientRect().y),
  headings: style('h1'),
  colours: [...new Set(all('.shiftmatch, tr').map(e => getComputedStyle(e).backgroundColor))],
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
})"></iframe>"""


def seen_in_browser(page):
    """The page is shown as wide as a phone."""
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs chromium or google-chrome on the path")
    probe = page.with_name("probe.html")
    probe.write_text(_PROBE % page.name)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    flags += ["--disable-background-networking", f"--user-data-dir={page.with_name('profile')}"]
    command = [browser, *flags, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
