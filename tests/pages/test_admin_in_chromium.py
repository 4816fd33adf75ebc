"""An admin's work, from first to last, with no terminal."""

import re

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from dashboard.models import ForgeAccess, Incident, Project, Result, Token
from tests.support.forges import TOKEN, FakeGitHub
from tests.support.pages import P
from tests.support.services import FakeSlack, FakeSmtp


@pytest.fixture
def site(project, live_server, admin_client, page, settings):
    settings.PUBLIC_URL = live_server.url
    cookie = {"name": "sessionid", "value": admin_client.cookies["sessionid"].value}
    page.context.add_cookies([cookie | {"url": live_server.url}])
    return live_server.url


def press(within, name, *, confirm=None):
    """With `confirm`, the button must ask first, and gets that answer."""
    page, asked = getattr(within, "page", within), []
    if confirm is not None:
        page.once("dialog", lambda d: (asked.append(d), d.accept() if confirm else d.dismiss()))
    button = within.get_by_role("button", name=name, exact=True)
    if confirm is False:
        button.click()
    else:
        with page.expect_navigation():
            button.click()
    assert len(asked) == (confirm is not None)


def test_settings_change_the_suite_and_every_connection(site, project, repo, page, monkeypatch):
    monkeypatch.setattr("dashboard.notifications.slack.POST_GAP", 0)
    said = page.locator("main")
    page.goto(f"{site}{P}/settings/")
    page.get_by_text("Read or change the suite file").click()
    page.get_by_label("Suite file").fill(project.suite_text.replace('"app"', '"mended"'))
    press(page, "Use this suite")
    expect(said).to_contain_text("Your text is in force")
    assert [(job.benchmark, job.commit.sha) for job in project.jobs.all()] == [
        ("mended", repo.root)
    ]

    form = page.locator("#repository")
    form.get_by_label("Address").fill(f"{repo.path}-gone")
    press(form, "Save")
    expect(form.get_by_role("alert")).to_contain_text("There is no repository there")
    repo.git("branch", "stable")
    form.get_by_label("Address").fill(str(repo.path))
    form.get_by_label("Branch").fill("stable")
    press(form, "Save and test")
    expect(said).to_contain_text("answers, and has stable")

    with FakeGitHub() as forge, FakeSlack() as slack, FakeSmtp() as smtp:
        form = page.locator("#forge")
        form.get_by_label("Forge token").fill("a-wrong-one")
        press(form, "Save")
        expect(form.get_by_role("alert")).to_contain_text("give “Kind of forge”")
        form.get_by_label("Kind of forge").select_option("github")
        form.get_by_label("API address").fill(forge.api_url)
        form.get_by_label("Owner/name").fill("team/demo")
        press(form, "Save and test")
        expect(said).to_contain_text("answered 401")
        form.get_by_label("Forge token").fill(TOKEN)
        press(form, "Save and test")
        expect(said).to_contain_text("The token reads team/demo")

        for name, value in {"HOST": "127.0.0.1", "PORT": smtp.port, "SECURITY": "none"}.items():
            monkeypatch.setenv(f"PACEWATCH_SMTP_{name}", str(value))
        form = page.locator("#notifications")
        form.get_by_label("Slack webhook URL").fill(slack.hook)
        press(form, "Save")
        form.get_by_label("E-mail addresses").fill("perf@example.com")
        press(form, "Save and test")
        page.reload()
    assert (len(slack.texts), [mail["To"] for mail in smtp.mails]) == (1, ["perf@example.com"])
    assert not re.search(f"{TOKEN}|the-secret-part", page.content())

    press(page, "Remove Slack", confirm=True)
    press(page, "Remove the token", confirm=True)
    assert (project.subscriptions.get().channel, ForgeAccess.objects.count()) == ("email", 0)
    for agreed in (False, True):
        press(page, "Replace it", confirm=agreed)
        assert (Project.objects.get().webhook_secret != project.webhook_secret) == agreed


def test_tokens_and_users_are_made_once_and_a_new_user_chooses_a_password(site, page):
    page.goto(f"{site}/setup/")
    page.locator("[name=name]").fill("ci")
    with page.expect_navigation():
        # The second click comes while the first is on its way.
        page.get_by_role("button", name="Create the token").evaluate(
            "b => { b.click(); setTimeout(() => b.click(), 5); }"
        )
    assert Token.objects.matching(page.locator("#secret").inner_text())
    page.reload()
    assert (Token.objects.count(), page.locator("#secret").count()) == (1, 0)
    for agreed in (False, True):
        press(page, "Revoke", confirm=agreed)
        assert Token.objects.active().exists() != agreed

    page.locator("[name=username]").fill("member")
    press(page, "Add the user")
    link = page.locator("#secret").inner_text()
    page.locator("[name=username]").fill("member")
    press(page, "Add the user")
    expect(page.get_by_role("alert")).to_contain_text("already exists")
    press(page, "Make admin")
    expect(page.get_by_role("status")).to_have_text("member now has the role admin.")

    page.context.clear_cookies()
    page.goto(link)
    expect(page.locator("h2")).to_have_text("Choose a password")
    expect(page.locator("form.card")).to_contain_text("8 characters. Your")
    for field in page.locator("[type=password]").all():
        field.fill("a long new password")
    press(page, "Set the password")
    assert User.objects.get(username="member").check_password("a long new password")


def test_a_refused_triage_keeps_the_note_and_leads_back_to_its_incident(showcase, site, page):
    incident = f"{site}{P}/incidents/{Incident.objects.first().pk}/"
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(incident)
    page.get_by_label("Note").fill("Kept")
    page.get_by_label("Link to an issue").fill("nowhere")
    press(page, "Save")
    expect(page.get_by_label("Note")).to_have_value("Kept")
    expect(page.locator(".errorlist")).to_be_in_viewport()
    page.goto(page.url)
    assert page.url == incident


def test_the_api_page_imports_a_file_with_its_own_defaults(site, page, settings):
    Project.objects.update(name="vllm")
    mirrors = settings.PACEWATCH_HOME / "repositories"
    (mirrors / "demo.git").rename(mirrors / "vllm.git")
    page.goto(f"{site}/api/v1/docs")
    assert page.get_by_role("link", name="Set-up").get_attribute("href").endswith("/setup/")
    assert page.locator("meta[name=viewport]").count() == 1
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").first.fill(Token.objects.issue("ci", "write"))
    page.locator(".modal-ux button.authorize").first.click()
    page.locator(".modal-ux .btn-done").first.click()
    route = page.locator("[id$=import_result_files]")
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    table = b"Model,Concurrency,Output tok/s\nbig,10,713.45\n"
    file = {"name": "runs.csv", "mimeType": "text/csv", "buffer": table}
    route.locator("[type=file]").set_input_files(file)
    with page.expect_response("**/imports") as answer:
        route.get_by_role("button", name="Execute").click()
    assert answer.value.status == 200, answer.value.text()
    assert Result.objects.get().case.params == {"model": "big", "concurrency": 10}
