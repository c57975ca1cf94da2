"""What the console shows and offers to each token."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from harness import EXAMPLES, Reelhouse, wait_until
from harness.browser import WebViewer
from harness.console import visit
from harness.oidc import Issuer
from harness.servers import QUICK_JVM
from harness.users import data_command


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as issuer:
        yield issuer


@pytest.fixture(scope="module")
def secured(tmp_path_factory, issuer):
    """A server with TLS, which takes its own tokens and those of `issuer`."""
    folder = tmp_path_factory.mktemp("secured")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    flags = ["--auth", f"--oidc-issuer={issuer.url}", f"--tls-cert={cert}", f"--tls-key={key}"]
    server = Reelhouse(folder, *flags, f"--dataset=secret={EXAMPLES}", java_options=QUICK_JVM)
    server.url, server.http_url = f"rerun://127.0.0.1:{server.port}", f"https://127.0.0.1:{server.port}"
    with server.process as process:
        process.wait_until_ready(lambda: "rerun+https://" in process.output())
        yield server


def sign_in(page, server, token, **place):
    visit(page, server, **place)
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_tokens_decide_what_is_shown_and_offered(page, secured, issuer):
    limited = data_command(secured, "token", "--host=127.0.0.1", "--permissions=read", "--entries=none*")
    assert "default-src 'none'" in visit(page, secured).headers["content-security-policy"]
    for token, shown in [
        ("wrong", "The token is not valid"),
        (issuer.token("read", seconds=-600), "Your token expired at 20"),
        (limited, "Your token reaches no entries"),
    ]:
        sign_in(page, secured, token)
        expect(page.get_by_text(shown)).to_be_visible()
    assert f"reelhouse upload --url {secured.url} --create episodes ." in page.locator("main").inner_text()

    sign_in(page, secured, issuer.token("read-write"), entry="secret")
    page.get_by_label("Name of the fork").fill("open.part")
    page.get_by_role("button", name="Freeze 4 segments").click()
    expect(page.locator("h1")).to_have_text("open.part")

    sign_in(page, secured, issuer.token("read", entries=["open*"]), entry="open.part", tab="Revisions")
    expect(page.locator("aside nav a")).to_have_text(["open.part"])
    expect(page.locator(".tree")).to_have_text("A dataset that your token does not reachopen.part")
    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_text("This server needs a token")).to_be_visible()
    expect(page.locator("aside nav a")).to_have_count(0)

    sign_in(page, secured, issuer.token("read"), entry="secret", segment="episode_1")
    expect(page.get_by_role("slider", name="Findings")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Upload|Accept|Freeze|Set"))).to_have_count(0)

    # The page finds out by itself that its token no longer holds.
    page.evaluate("token => sessionStorage.setItem('token', token)", issuer.token("read", seconds=-600))
    expect(page.get_by_text("Your token expired at 20")).to_be_visible()
    expect(page.locator("aside nav a")).to_have_count(0)


def test_a_limited_token_uploads_labels_and_plays_over_tls(page, secured, issuer):
    sign_in(page, secured, issuer.token("read-write", entries=["team*"]))
    page.get_by_label("Name of a new dataset").fill("team")
    page.keyboard.press("Enter")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    chooser.value.set_files(EXAMPLES / "episode_2.rrd")
    page.get_by_role("link", name="episode_2").click()
    page.get_by_role("slider", name="Labels").press("Shift+End")
    page.get_by_label("Label of the span").fill("all")
    page.keyboard.press("Enter")
    expect(page.locator(".labels li")).to_have_text(["0.000s \N{EN DASH} 5.950sall"])

    page.get_by_role("button", name="2.000s").click()
    page.get_by_role("button", name="Play").click()
    player = page.locator("iframe").element_handle().content_frame()

    def shows(nanos):
        state = player.evaluate("window._handle && [...window._handle.viewer_state()]")
        return state and WebViewer.moment_in(bytes(state)) == ("episode_2", "elapsed", nanos)

    wait_until(lambda: shows(2 * 10**9), "the viewer at the cursor", 180)
    assert "token" not in player.url
