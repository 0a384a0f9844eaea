"""Operates the viewer pages of the working directory in the Chromium given as argument, and writes report.json."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
]
DESKTOP = {"viewport": {"width": 800, "height": 600}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
READ_STATE = """async () => {
  const video = document.querySelector("video");
  const context = document.createElement("canvas").getContext("2d");
  const waitBriefly = () => new Promise((resolve) => setTimeout(resolve, 50));
  while (video.src && !video.error && (video.seeking || video.readyState < 2)) await waitBriefly();
  await waitBriefly();
  if (video.readyState >= 2) context.drawImage(video, 0, 0, 8, 8);
  const getTexts = (selector) =>
    [...document.querySelectorAll(selector)].filter((item) => item.checkVisibility()).map((item) => item.textContent);
  const getText = (selector) => getTexts(selector).join();
  return {
    gray: context.getImageData(4, 4, 1, 1).data[0],
    frame_index: Number(document.querySelector("#scrubber").value),
    clock: getText("#clock"),
    title: getText("h1"),
    status: getText("#status"),
    video_warning: getText("#video-warning"),
    omitted_plots: getText("#omitted-plots"),
    knee_legend: getTexts("#knee_flexion .key"),
    plot_count: getTexts("figure").length,
    people: [...document.querySelectorAll("#person option")].map((option) => option.textContent),
    video_width: video.clientWidth,
    scroll_y: scrollY,
  };
}"""
RECORD_CANVAS_TEXT = """{
  const { fillText } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.fillText = function (text, ...position) {
    (window.canvasTexts ??= []).push(String(text));
    fillText.call(this, text, ...position);
  };
}"""


@contextmanager
def open_page(browser, name, device=DESKTOP):
    """Yield a loaded page and its report, which collects errors and the URL schemes of requests."""
    report = {"errors": [], "schemes": []}
    with browser.new_context(offline=True, **device) as context:
        page = context.new_page()
        page.add_init_script(RECORD_CANVAS_TEXT)
        page.on("pageerror", lambda error: report["errors"].append(str(error)))
        page.on("console", lambda message: message.type == "error" and report["errors"].append(message.text))
        page.on("request", lambda request: report["schemes"].append(request.url.partition(":")[0]))
        page.goto(Path(f"{name}.html").resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        report["opened"] = page.evaluate(READ_STATE)
        yield page, report


def get_point(page, selector, x_fraction=0.5, y_fraction=0.5):
    box = page.locator(selector).bounding_box()
    return {"x": box["x"] + x_fraction * box["width"], "y": box["y"] + y_fraction * box["height"]}


def save_screenshot(page, selector, name):
    page.locator(selector).screenshot(path=f"{name}.png", style="main p, #labels { display: none }")


def drag_mouse(page, start, end, button="left"):
    page.mouse.move(**start)
    page.mouse.down(button=button)
    page.mouse.move(**end, steps=3)
    page.mouse.up(button=button)


def drag_fingers(page, *paths, step_count=6):
    """Move one finger along each (start, end) of `paths`, through the browser's own gesture handling."""
    session = page.context.new_cdp_session(page)
    for step in range(step_count + 1):
        points = [
            {axis: start[axis] + (end[axis] - start[axis]) * step / step_count for axis in "xy"} | {"id": finger}
            for finger, (start, end) in enumerate(paths)
        ]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def play_to_end(page):
    page.click("#play")
    page.wait_for_selector("#play:text('Play')", timeout=20_000)
    return page.evaluate(READ_STATE)


def press_space_after(page, action):
    """Return the state in which playback from the first frame ends, if Space starts it."""
    page.locator("#scrubber").fill("0")
    action()
    page.keyboard.press("Space")
    page.wait_for_selector("#play:text('Play')")
    return page.evaluate(READ_STATE)


def operate_transport(page, report):
    page.locator("#scrubber").fill("3")
    report["scrubbed"] = page.evaluate(READ_STATE)
    page.click("#forward")
    page.keyboard.press("ArrowRight")
    report["stepped"] = page.evaluate(READ_STATE)
    report["ended"] = play_to_end(page)


def operate_desktop(page, report):
    report["canvas_texts"] = page.evaluate("canvasTexts")
    page.keyboard.press("Alt+ArrowRight")
    report["alt_arrow"] = page.evaluate(READ_STATE)
    report["space_after_button"] = press_space_after(page, lambda: page.click("#forward"))
    report["space_after_select"] = press_space_after(page, lambda: page.focus("#person"))
    page.locator("#scrubber").fill("0")
    plot = "#knee_flexion canvas"
    drag_mouse(page, get_point(page, plot, 0.3), get_point(page, plot, 1.5))
    report["dragged_past_right"] = page.evaluate(READ_STATE)
    drag_mouse(page, get_point(page, plot, 0.7), get_point(page, plot, -0.5))
    report["dragged_past_left"] = page.evaluate(READ_STATE)

    save_screenshot(page, "#video-panel", "video")
    save_screenshot(page, "#scene", "initial")
    center = get_point(page, "#scene")
    drag_mouse(page, center, center | {"x": center["x"] + 60}, button="right")
    save_screenshot(page, "#scene", "panned")
    page.mouse.dblclick(**center)
    drag_mouse(page, center, center | {"x": center["x"] + 120})
    save_screenshot(page, "#scene", "orbited")
    for part in ("left", "right", "face"):
        page.select_option("#follow", part)
        page.locator("#scrubber").fill("2")
        report[f"follow_{part}"] = page.evaluate(READ_STATE)
        save_screenshot(page, "#scene", f"follow_{part}")

    page.select_option("#follow", "body")
    page.select_option("#person", index=1)
    report["second_person"] = page.evaluate(READ_STATE)
    page.locator("#scrubber").fill("0")
    report["second_person_absent"] = page.evaluate(READ_STATE)


def operate_phone(page, report):
    report["play_box"] = page.locator("#play").bounding_box()
    report["page_width"] = page.evaluate("document.documentElement.scrollWidth")
    save_screenshot(page, "#scene", "before_pinch")
    drag_fingers(
        page,
        (get_point(page, "#scene", 0.45), get_point(page, "#scene", 0.4)),
        (get_point(page, "#scene", 0.55), get_point(page, "#scene", 0.6)),
    )
    save_screenshot(page, "#scene", "after_pinch")

    plot = "#knee_flexion canvas"
    page.locator(plot).evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    page.touchscreen.tap(**get_point(page, plot, 4 / 11))
    report["tapped"] = page.evaluate(READ_STATE)
    drag_fingers(page, (get_point(page, plot, 0.1), get_point(page, plot, 9 / 11)))
    report["dragged"] = page.evaluate(READ_STATE)
    drag_fingers(page, (get_point(page, plot, 0.1, 0.1), get_point(page, plot, 0.12, 1.2)))
    report["scrolled"] = page.evaluate(READ_STATE)


def operate_paused_clip(page, report):
    save_screenshot(page, "#knee_flexion canvas", "paused_plot")
    page.locator("#scrubber").fill("3")
    report["before_gap"] = page.evaluate(READ_STATE)
    report["ended"] = play_to_end(page)


SCENARIOS = {
    "remuxed": ("remuxed", DESKTOP, operate_transport),
    "encoded": ("encoded", DESKTOP, operate_transport),
    "skeleton": ("a.skeleton", DESKTOP, operate_transport),
    "undecodable": ("undecodable", DESKTOP, operate_transport),
    "paused": ("paused", DESKTOP, operate_paused_clip),
    "empty": ("empty", DESKTOP, lambda page, report: None),
    "desktop": ("remuxed", DESKTOP, operate_desktop),
    "phone": ("remuxed", PHONE, operate_phone),
}

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[1], args=CHROMIUM_FLAGS)
    reports = {}
    for scenario, (page_name, device, operate_page) in SCENARIOS.items():
        with open_page(browser, page_name, device) as (page, reports[scenario]):
            operate_page(page, reports[scenario])
Path("report.json").write_text(json.dumps(reports))
