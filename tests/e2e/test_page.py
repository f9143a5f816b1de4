"""Drives the live page in headless Chromium."""

import signal

import pytest
from grpc import StatusCode
from playwright.sync_api import expect, sync_playwright

from harness import config, generate, tools
from harness.admin import Admin
from harness.otlp import Reply
from harness.process import PATIENCE_S
from harness.waiting import poll_until
from test_main_job import LOGS, Job, split

MARKUP = '<img src="x" onerror="document.title=1"><b id="injected">bold</b><script>document.title=2</script>'
expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture
def visit():
    """visit(weir) gives its page, which must ask no other origin for anything, nor raise an error."""
    requests, errors, origins = [], [], []
    no_names = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:

        def open_page(weir, **options):
            chromium = tools.require("chromium")
            browser = playwright.chromium.launch(executable_path=chromium, args=no_names, timeout=PATIENCE_S * 2000)
            page = browser.new_page(**options)
            page.set_default_timeout(PATIENCE_S * 1000)
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
            origins.append(f"http://{Admin(weir).address}/")
            page.goto(origins[-1])
            expect(page.locator("#state")).to_have_text("Ready")
            return page

        yield open_page
    assert [url for url in requests if not url.startswith(tuple(origins))] == []
    assert errors == []


def fact(page, term):
    return page.locator("#facts div", has=page.get_by_text(term, exact=True)).locator("dd")


def test_the_page_shows_traffic_nacks_errors_and_a_sample_with_markup_as_text(lab, visit):
    job = Job(lab)
    page = visit(job.weir)
    expect(page.locator(".node > b")).to_have_text(["source", "splitter", "errors0", "default0"])
    errors, rest = (page.locator(f'.edge[data-node="splitter"][data-port="{port}"]') for port in ["errors", "default"])

    job["errors"].always(Reply(StatusCode.UNAVAILABLE, MARKUP))
    assert not any(job.sender.send(LOGS).ok for _ in range(3))
    expect(errors).to_contain_text("3 nacks")
    expect(rest).not_to_contain_text("nack")
    expect(page.locator("#problems li").first).to_contain_text(MARKUP)
    expect(page.locator("#problems li").first).to_contain_text("3 times")

    errors.click()
    expect(page.locator("#detail-title")).to_contain_text("splitter → errors0")
    expect(fact(page, "logs so far")).to_have_text(str(3 * len(split([LOGS])["errors"])))
    expect(fact(page, "Nacks: unavailable")).to_have_text("3")
    expect(page.locator("#chart polyline")).to_have_count(2)

    poll_until(lambda: not job.sender.send(LOGS).ok and page.locator("#trouble").inner_text() == "Failing: errors0")

    rest.click()
    page.get_by_label("where").fill("body ==")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("expected")
    page.get_by_label("where").fill('severity_text == "WARN"')
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#sample-state")).to_contain_text("Listening")
    records = [{"severity_text": level, "body": {"string_value": MARKUP}} for level in ["INFO", "WARN"]]
    assert job.sender.send(generate.request("logs", records)).ok
    expect(page.locator("#records .text")).to_have_text([MARKUP])
    page.locator("#records summary").click()
    expect(page.locator("#records pre")).to_contain_text('"severity_text": "WARN"')
    assert (page.locator("main img, main script, #injected").count(), page.title()) == (0, "weir")

    job.weir.stop()
    expect(page.locator("#state")).to_have_text("No answer from weir")


def test_behind_a_token_the_page_works_and_follows_a_reload(lab, visit):
    engine = {"engine": {"http_admin": {"bind_address": f"127.0.0.1:{lab.port()}", "token": "secret"}}}
    source, noop = config.receiver("grpc", lab.port()), config.node("exporter:noop")
    file = lab.write(engine | config.chain(source, noop))
    weir = lab.weir(file)
    page = visit(weir, http_credentials={"username": "anyone", "password": "secret"})
    page.locator('.node[data-node="n1"]').click()
    lab.write(engine | config.pipeline({"in": source, "<b>out": noop}, [("in", "<b>out")])).replace(file)
    weir.send_signal(signal.SIGHUP)
    expect(page.locator(".node > b")).to_have_text(["in", "<b>out"])
    expect(page.locator("#detail-title")).to_contain_text("in → <b>out")
