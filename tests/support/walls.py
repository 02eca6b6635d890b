"""Invented answers that bear the signs of common walls."""

from tests.support.site import Reply

CHALLENGES = {
    "cloudflare": Reply(503, "<title>Just a moment...</title>", {"cf-mitigated": "challenge"}),
    "aws": Reply(202, "", {"x-amzn-waf-action": "challenge"}),
    "aws-captcha": Reply(405, "<p>Are you human?</p>", {"x-amzn-waf-action": "captcha"}),
    "anubis": Reply(
        200,
        '<meta name="robots" content="noindex,nofollow"><title>Making sure</title>'
        '<script id="anubis_challenge" type="application/json">{}</script><a href="/trap">x</a>',
    ),
    "akamai": Reply(200, '<div id="sec-if-cpt-container">Processing your request</div>'),
    "datadome": Reply(403, '<script src="https://ct.captcha-delivery.com/c.js"></script>'),
    "not-found": Reply(404, "", {"cf-mitigated": "challenge"}),
}

SIGN_IN = Reply(
    body='<title>Sign in</title><meta name="robots" content="noindex"><h1>Sign in</h1>'
    '<form><input name="user"><input type="password" name="password"></form>'
    '<a href="/forgot">Forgot your password?</a>'
)
SHELL = Reply(body='<title>App</title><div id="app"></div><script src="/app.js"></script>')
MAINTENANCE = Reply(
    body="<title>Maintenance</title><p>We are working on the site, and will be back soon.</p>"
)
