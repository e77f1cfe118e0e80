import pytest

from odcore import OdscreenError
from odscreen.flows.report import write_report
from tests.pipeline.test_corrections import AWKWARD_NAMES, row
from tests.support.browser import chromium
from tests.support.photographs import jpeg, write
from tests.support.processes import needs


def save(page, file):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(file)
    return file


@needs("chromium")
def test_reviewing_in_a_browser_corrects_the_store(screen, command, store, tmp_path):
    screen()
    with chromium() as page:
        page.goto(write_report(store, str(tmp_path / "report")).as_uri() + "#audit")
        page.click("[name=start]:visible")
        clicked, box = page.inner_text("#viewer .path"), page.locator("#viewer .picture").bounding_box()
        x, y = round(box["x"] + 400), round(box["y"] + 250)
        page.mouse.click(x, y)
        page.keyboard.press("ArrowRight")
        marked = page.inner_text("#viewer .path")
        for key in "nau":
            page.keyboard.press(key)
        page.reload()
        assert page.inner_text("#tally") == "2 decided, 2 not saved"
        page.click("[name=start]:visible")
        assert command("correct", save(page, tmp_path / "corrections.csv"), "--store", store.url)[0] == 0

        screen(method="fblr")
        assert command("export", "--store", store.url)[1].count("corrected") == 2
        assert row(store, marked)["status"] == "no_disc"
        moved = store.placed_results().filter(path=clicked).row(0, named=True)
        [field] = store.batch(moved["batch"]).fields([moved["row"]])
        shown = [(at + 0.5) * box["width"] / 512 for at in field.frame.to_canonical(moved["disc_x"], moved["disc_y"])]
        assert shown == pytest.approx([x - box["x"], y - box["y"]], abs=1)

        page.goto("about:blank")
        page.goto(write_report(store, str(tmp_path / "report")).as_uri() + "#corrected")
        page.click("[name=start]:visible")
        page.keyboard.press("w")
        assert "0 corrected, 1 withdrawn" in command("correct", save(page, tmp_path / "w.csv"), "--store", store.url)[1]


@needs("chromium")
def test_names_stay_text_and_the_page_needs_no_network(screen, command, photos, store, tmp_path):
    names = [*AWKWARD_NAMES, "</script><img src=x onerror=alert(1)>.jpg"]
    for number, name in enumerate(names, 10):
        write(photos / "<i>" / name, jpeg(number))
    write(photos / "<u>broken.jpg", b"")
    screen()
    with chromium() as page:
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url))
        page.goto(write_report(store, str(tmp_path / "report")).as_uri() + "#audit")
        assert page.locator("b, i, u, img[onerror]").count() == 0
        page.fill("[name=search]:visible", "<I>")
        assert page.locator(".card:visible").count() == len(names)
        page.click("[name=start]:visible")
        page.wait_for_function("() => document.querySelector('#viewer img').naturalWidth === 512")
        for _ in names:
            page.keyboard.press("a")
        assert command("correct", save(page, tmp_path / "c.csv"), "--store", store.url)[1].startswith("8 corrected")
    assert not trouble


def test_a_report_is_bounded_and_says_what_it_left_out(screen, photos, store, tmp_path):
    write(photos / "ward/a.jpg", jpeg(7))
    screen()
    output = str(tmp_path / "report")
    assert "Shown: 1 to 2 of 5" in write_report(store, output, limit=8).read_text()
    assert "Shown: 5 to 5 of 5" in write_report(store, output, page=3, limit=8).read_text()
    assert len(list(tmp_path.glob("report/pictures/*"))) == 1
    assert "0001.jpg" not in write_report(store, output, folder="ward").read_text()
    for options, cause in (
        ({"page": 9}, "no lot 9"),
        ({"folder": "war"}, "no results"),
        ({"output": str(tmp_path)}, "other"),
    ):
        with pytest.raises(OdscreenError, match=cause):
            write_report(store, **{"output": output} | options)
