import shutil

import pytest
from playwright.async_api import async_playwright, expect

from mnemobus.actors.client import AsyncClient
from mnemobus.bus import ApprovalNeededError
from mnemobus.schemas import ListSkills
from mnemobus.schemas.graph import ImportRuns
from tests.support.needs import require
from tests.support.runs import SHOP, call, run_of
from tests.support.system import running_system
from tests.support.web import serving

HOSTILE = '<img src=x onerror="document.title=1"> 深色主题'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=30_000)


pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
async def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    require(program, "chromium is not on the path")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=QUIET) as opened,
    ):
        yield opened


@pytest.fixture
async def viewer(browser, home, model, project):
    """A page that has been let in, and a client on the same bus."""
    (project / "shop.py").write_text(SHOP)
    settings = {"model": model.settings, "skills": {"paths": [str(project)], "builtin": False}}
    async with running_system(home, **settings) as bus, serving(bus) as http, await browser.new_page() as page:
        faults = []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(http.url) or faults.append(request.url))
        await page.goto(http.url)
        await expect(page.get_by_label("Token")).to_be_focused()
        await page.keyboard.type(http.token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("● live")).to_be_visible()
        yield page, AsyncClient.over(bus)
        assert faults == [] and "token" not in page.url and await page.locator("main img").count() == 0


@pytest.fixture
async def waiting(viewer, model):
    """The viewer, once a turn has had one step fail and the next ask for approval."""
    page, client = viewer
    model.script = [[call("find-order", number=950)], [call("refund", amount=5)], HOSTILE]
    with pytest.raises(ApprovalNeededError):
        await client.ask(f"look up order 950 {HOSTILE}")
    await expect(page.get_by_text("ask for approval of refund")).to_be_visible()
    return page, client


async def test_turns_appear_live(waiting):
    page, client = waiting
    await expect(page.locator("h1")).to_contain_text(HOSTILE)
    await client.ask("hello", skills_only=True, session=(await client.explain()).nodes[0].session + "x")

    await expect(page.get_by_label("Sessions").locator(".item")).to_have_count(2)


async def test_a_step_opens_by_keyboard(waiting):
    page, _ = waiting
    await page.locator(".node summary").first.focus()
    for _ in range(await page.locator(".node").count()):
        if await page.locator(".failed summary:focus").count():
            break
        await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator(".failed pre").first).to_contain_text("Order 950 is not in")


async def test_an_approved_turn_can_be_followed_through_every_page(waiting):
    page, client = waiting
    await client.ask("hello", skills_only=True, session=(await client.explain()).nodes[0].session + "x")
    await page.get_by_role("link", name="Approvals 1").click()
    await expect(page.locator("pre")).to_contain_text('"amount": 5')
    await page.get_by_role("button", name="Approve").press("Enter")
    await expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    await page.get_by_role("link", name="Failures").click()
    await page.locator(".failure a").click()
    await expect(page.locator(".reply")).to_have_text(HOSTILE)
    await page.get_by_text("ask the model").first.click()
    await expect(page.get_by_text("Prompt, exactly as sent")).to_be_visible()
    await expect(page.locator(".budget > span")).to_have_count(4)
    await page.get_by_role("link", name="Monitor").click()
    await expect(page.get_by_role("img", name="Latency of a turn")).to_be_visible()
    await expect(page.get_by_role("alert")).to_contain_text("of their budget on average")


async def test_a_pattern_is_promoted(viewer):
    page, client = viewer
    await client.bus.ask(ImportRuns(runs=tuple(run_of(f"r{n}", "find-order", "notify") for n in range(3))))
    await page.get_by_role("link", name="Patterns").click()
    await page.get_by_placeholder("Name (optional)").fill("通知买家")
    await page.get_by_role("button", name="Promote").click()
    await expect(page.get_by_role("status")).to_have_text("通知买家 is now a skill.")
    assert (await client.bus.ask(ListSkills(name="通知买家"))).skills[0].steps == ("find-order", "notify")


@pytest.fixture
async def corrected(viewer):
    """The viewer, once a record has been found there and corrected, and the correction opened."""
    page, client = viewer
    await client.remember(f"用户喜欢{HOSTILE}")
    await page.get_by_role("link", name="Memory").click()
    await page.get_by_label("Search memory").fill("喜欢什么主题")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("The best match comes first.")).to_be_visible()
    await page.locator("summary", has_text=HOSTILE).click()
    await page.get_by_label("The record's text").fill("用户喜欢浅色主题")
    await page.get_by_role("button", name="Save correction").click()
    await page.locator("summary", has_text="浅色").click()
    return page, client


async def test_a_record_is_corrected(corrected):
    _, client = corrected

    assert not any("深色" in hit.text for hit in await client.recall("深色主题"))


async def test_a_record_is_forgotten(corrected):
    page, client = corrected
    await page.locator("details", has_text="浅色").get_by_role("button", name="Forget…").click()
    await page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    await expect(page.get_by_role("status")).to_have_text("Forgot 1 record.")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert not any("浅色" in hit.text for hit in await client.recall("浅色主题"))


async def test_the_actors_are_listed(viewer):
    page, _ = viewer
    await page.get_by_role("link", name="Actors").click()
    await expect(page.get_by_role("row", name="graph")).to_contain_text("running")


async def test_the_theme_can_be_switched(viewer):
    page, _ = viewer
    await page.get_by_role("button", name="Theme").click()
    await expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 27)")
