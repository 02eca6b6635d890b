import pytest

from crawld.model.actions import action_in_label, action_in_request, action_in_url

SITE = "https://example.org"

ALWAYS = """
/wp-admin/post.php?post=5&action=frobnicate&_wpnonce=ab12  /?x=1&_ajax_nonce=1  /a?sectok=
/a?csrf_token=1  /a?CSRFToken=1  /a?authenticity_token=1  /a?_token=1  /a?sesskey=1&sig=1
/doku.php?id=a&do=edit  /doku.php?do%5Bedit%5D=1  /doku.php?mediado=save  /w?veaction=edit
/w?title=A&action=rollback&token=1  /w?action=markpatrolled  /w?action=unwatch
/c.php?action=trashcomment  /c.php?action=unapprovecomment  /p.php?action=delete-selected
/?op=DELETE  /?task=article.unpublish  /?cmd=deleteEverything  /?act=add  /?mode=delete
/index.php?action=pm;sa=remove  /?wc_action=add_to_cart  /?action=%64elete  /p?_method=DELETE
/?add-to-cart=12  /?remove_item=ab  /?delete=5  /?edit  /?vote=up  /?watch=1  /?unsubscribe=a
/#/notes?action=delete  /?page=delete&id=5  /?m=user&f=delete&id=5  /?method=deleteUser&id=5
/?del_id=5  /?deletedata=1  /?task=x.y&0123456789abcdef0123456789abcdef=1  /?useraction=ban
"""
WHEN_WARY = """
/posts/12/delete  /posts/12/delete/  /posts/12/like  /t/12-a-title/close  /posts/hello/destroy
/o/3f2a9c1e-7b4d-4e21-9c3a-0d5e6f7a8b9c/cancel  /browse/ABC-12/watch  /b/my-first-post/edit
/users/ada/ban  /posts/delete/5  /post/delete?id=5  /appearance/install?token=a  /repo/action/star
/delete.php?x=5  /admin/post-new.php  /EditUser.aspx?u=1  /index.php?r=post/delete&id=5
/#/n/7/delete  /items/7/add-to-cart  /admin/site-editor.php  /PageEditor.aspx?page=5
/customize.php?theme=a  /posts/12/delete.json  /posts/delete/hello  /delete-user/ada  /delete/ada
/o/remove/3f2a9c1e-7b4d-4e21-9c3a-0d5e6f7a8b9c  /p/5/delete/confirm  /p/5/delete_image  /like/5
/todo/toggle/5  /cart/add/5  /task/5/complete  /cart/clear  /inbox/mark_all_read  /job/x/doDelete
/delete?file=a.txt  /admin/deleteUser?user=5  /admin/cron/run?token=abc  /unsubscribe/a1
/docs/12/delete  /Orders/12/Cancel  /posts/12/archive  /user/5/make_admin
/edit.php?page=Home  /edit.php?post_type=page&post=5  /posts/12/edit.php?type=a  /delete.php?type=a
/job/x/build?delay=0sec  /job/docs/buildWithParameters?a=1  /pipelines/7/run/  /projects/x/install
"""
NEVER = """
/commands/delete  /commands/delete/  /sql-delete.html  /docs/15/sql/delete  /v2/delete  /3.11/remove
/docs/user-accounts/delete  /api/list/remove  /wiki/Delete  /wiki/Delete?oldid=5  /2024/05/vote
/2024/05/17/subscribe  /blog/12/remove-a-stain-from-silk  /posts/12/editions  /posts/12/votes
/self-hosted-runners/remove-runners  /en/install.php  /sql_delete.asp  /add-value-to-homes.asp?p=2
/watch?v=abc  /watch/123  /watch.php?v=1  /icons/12/edit.png  /block/700000  /new.php  /news.php
/f.pdf?token=abc  /f.pdf?X-Amz-Security-Token=a&X-Amz-Signature=b  /f?a_nonce=1&a_signature=2
/authorize?response_type=code&nonce=1  /w?action=history  /w?action=view  /w?action=raw  /?do=search
/?do=revisions  /?action=editorial  /?action=address  /?action=watchlist  /?action=updates
/?action=view_edit_log  /?action=deleted  /?q=delete  /?search=edit&sort=vote  /?title=Delete
/?deleted=1  /?show_deleted=1  /?vote_id=12  /?last_edit=2020  /?reset=1&id=4  /?mode=block
/?a=commit  /?transaction=buy  /?edition=2  /?announce=1  /?delivery=1  /?like=abc
/docs/text-editor.php  /admin/editors.php  /docs/customize.php  /docs/editor?v=2
/?attraction=canal-lock  /?faction=star  /?destroyer=daring  /?removed_since=2020  /?method=delete
/?action=deleted_items  /a.css?0123456789abcdef0123456789abcdef  /?page=about&id=5  /stop/12
/2024/archive/  /users/ada/archive  /docs/15/retry
/docs/15/install  /docs/my-own-tool/upgrade  /command-line-reference/set  /docs/cache/clear
/spaces/OPS/pages/123/Install  /commands/delete/examples  /commands/delete?version=2
/docs/files/delete/examples  /blog/12/remove-stains  /p/5/deleted_items  /admin/a.pdf?token=abc
/wp-admin/edit.php?post_type=page  /admin/edit.php?type=news&paged=2&orderby=title
/job/x/builds  /job/x/buildTimeTrend  /docs/tasks/debug/run  /commands/build?v=2  /jobs/7/run/3
"""


@pytest.mark.parametrize(
    ("targets", "plainly", "warily"),
    [(ALWAYS, True, True), (WHEN_WARY, False, True), (NEVER, False, False)],
    ids=["always", "when wary", "never"],
)
def test_which_urls_are_actions(targets, plainly, warily):
    found = {
        target: tuple(bool(action_in_url(SITE + target, is_wary)) for is_wary in (False, True))
        for target in targets.split()
    }
    assert {target for target, signs in found.items() if signs != (plainly, warily)} == set()


@pytest.mark.parametrize(
    ("target", "sign"),
    [
        ("/a?_wpnonce=secret", "its parameter _wpnonce is an anti-forgery token"),
        ("/a?do=edit", "its parameter do says edit"),
        ("/a?add-to-cart=1", "it has the parameter add-to-cart"),
        ("/a/1/delete", "its path ends in delete"),
    ],
)
def test_the_sign_is_given_in_words(target, sign):
    assert action_in_url(SITE + target, True) == sign


FORM = {"content-type": "application/x-www-form-urlencoded; charset=UTF-8"}
MULTIPART = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="action"\r\n\r\n%s\r\n--b--\r\n'


@pytest.mark.parametrize(
    ("method", "headers", "body", "acts"),
    [
        ("PUT", {}, b"", True),
        ("PATCH", {}, b"", True),
        ("DELETE", {}, b"", True),
        ("POST", {"x-http-method-override": "delete"}, b"", True),
        ("POST", FORM, b"_method=put&a=1", True),
        ("POST", FORM, b"action=watch&title=A", True),
        ("POST", {}, b'{"query": "\\n  mutation Seen { seen(id: 1) }"}', True),
        ("POST", {}, b'{"query": "query { mutation(id: 1) }"}', False),
        ("POST", FORM, b"action=load_more&_wpnonce=1", False),
        ("POST", FORM, b"action=options&change=limit%3D50&token=1", True),
        ("POST", FORM, b"action=get_options&tab=settings", False),
        ("POST", MULTIPART, PART % b"delete", True),
        ("POST", MULTIPART, PART % b"search", False),
        ("POST", {}, b'{"query": "# Seen\\nmutation { seen }"}', True),
        ("POST", {}, b'{"query": "# no mutation\\n{ seen }"}', False),
        ("POST", {}, b'{"id": 1, "action": "delete"}', True),
        ("POST", {}, b'{"jsonrpc": "2.0", "method": "note.remove"}', True),
        ("POST", {}, b'{"op": "like", "q": "delete", "where": {"action": "delete"}}', False),
        ("POST", {}, b'{"action": "del', False),
        ("GET", {}, b"", False),
    ],
)
def test_which_requests_of_a_script_are_actions(method, headers, body, acts):
    assert bool(action_in_request(method, headers, body)) == acts


@pytest.mark.parametrize(
    ("target", "sign"),
    [
        ("/?action=edit", "its parameter action says edit"),
        ("/admin/post-new.php", "its path ends in post-new.php"),
        ("/unsubscribe/hush", "its path ends in unsubscribe…"),
        ("/?action=delete:hush", "its parameter action says delete…"),
        ("/?action=delete-a1b2", "its parameter action says delete…"),
        ("/?action=deleteHush", "its parameter action says delete…"),
        ("/?action=a1b2+delete", "its parameter action says a…"),
    ],
)
def test_a_sign_quotes_nothing_that_may_be_a_token(target, sign):
    assert action_in_url(f"http://a.test{target}", is_wary=True) == sign


def test_a_switchs_name_may_be_a_token_too():
    assert action_in_label(f"{SITE}/x?k3jf9s8d7=1", "Dismiss").endswith("and sets k…")
