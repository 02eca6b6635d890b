"""The machine, event by event."""

import pytest

from crawld.login.session import LoginFailed, Session, State
from crawld.model.fetch_keys import Fetch
from crawld.model.job import Job
from crawld.model.logins import LoginProgress, Proof
from crawld.store.locked_run import Tally

PAGE, OTHER, DATA, ADMIN = (f"https://a.example/{name}" for name in ("a", "b", "data", "admin"))


def logging_in():
    session = Session(Job(name="job"))
    assert session.state is State.CLOSED
    session.on_idle()
    assert session.state is State.LOGGING_IN
    return session


def log_in(session, **stored):
    assert session.state is State.LOGGING_IN
    progress = LoginProgress(sessions=session.progress.sessions + 1, **stored)
    session.on_logged_in(progress, is_own=True, opens_probe=bool(progress.probe_url))
    assert session.state is State.OPENING
    session.on_saved(progress)
    assert session.state is State.OPEN
    return session


def refuse(session, is_alive, by=(PAGE,)):
    """The state that follows the test of a session which has turned PAGE away."""
    assert session.on_page(PAGE, PAGE not in by, by)
    assert session.state is State.CLOSED
    session.on_idle()
    assert session.state is State.TESTING
    session.on_tested(is_alive)
    if session.state is State.OPENING:
        session.on_saved(session.progress)
    return session.state


@pytest.fixture
def session():
    return log_in(logging_in())


def test_a_page_that_a_new_session_opens_is_proof_and_will_test_the_next(session):
    assert refuse(session, is_alive=False) is State.LOGGING_IN

    assert not log_in(session).on_page(PAGE, True)
    assert (session.progress.proof, session.progress.probe_url) == (Proof.SHOWN, PAGE)


def test_a_page_that_a_live_session_is_refused_costs_no_login(session):
    assert refuse(session, is_alive=True) is State.OPEN
    assert not session.on_page(PAGE, False, [PAGE])
    assert session.progress.is_restricted


def test_a_page_that_ends_two_sessions_is_given_up(session):
    assert refuse(session, is_alive=False) is State.LOGGING_IN
    assert refuse(log_in(session), is_alive=False) is State.OPEN
    assert not session.on_page(PAGE, False, [PAGE])


def test_sessions_that_work_and_expire_are_no_pages_fault(session):
    for _ in range(5):
        session.on_page(OTHER, True)
        assert refuse(session, is_alive=False) is State.LOGGING_IN
        log_in(session, probe_url=OTHER)


def test_data_that_stays_forbidden_hides_no_expiry(session):
    assert refuse(session, is_alive=True, by=[ADMIN]) is State.OPEN
    assert not session.on_page(OTHER, True, [ADMIN])

    assert refuse(session, is_alive=False, by=[ADMIN, DATA]) is State.LOGGING_IN


def test_forbidden_data_with_ever_new_urls_does_not_hold_its_page_for_ever(session):
    for n in range(2):
        assert refuse(session, is_alive=True, by=[f"{DATA}?{n}"]) is State.OPEN

    assert not session.on_page(PAGE, True, [f"{DATA}?2"])


def test_the_sample_grows_with_the_logarithm_of_the_pages(session):
    for n in range(1, 101):
        session.on_page(str(n), True)

    assert session.progress.sample == ["1", "2", "4", "8", "16", "32", "64", "100"]


def test_a_form_that_gets_no_answer_fails_when_the_tries_are_spent():
    session = logging_in()
    for _ in range(2):
        session.on_interrupted("answered 500", Fetch(retries=5), 0)

    with pytest.raises(LoginFailed, match="answered 500"):
        session.on_no_tries_left()


def test_a_form_that_only_seems_to_be_taken_fails_after_two_sessions():
    session = log_in(logging_in(), proof=Proof.DOUBTED)
    refuse(session, is_alive=False)
    log_in(session, proof=Proof.DOUBTED)

    with pytest.raises(LoginFailed, match="still asks for a login"):
        refuse(session, is_alive=False)


def test_with_no_tries_left_a_run_goes_on_to_its_end_unless_it_knows_a_private_page(session):
    refuse(session, is_alive=False)
    session.on_no_tries_left()
    session.on_saved(session.progress)
    assert not session.on_page(PAGE, False, [PAGE])

    session.on_proof(OTHER)
    refuse(session, is_alive=False)
    with pytest.raises(LoginFailed, match="still asks for a login"):
        session.on_no_tries_left()


@pytest.mark.parametrize("is_alive", [True, False])
def test_most_pages_turned_away_fail_the_run_unless_the_session_was_alive(session, is_alive):
    refuse(session, is_alive)
    tally = Tally(usable=1, login=session.progress)
    tally.signs.turned_away = 2

    assert tally.is_locked_out != is_alive


def test_the_page_with_the_form_is_asked_for_again_by_retries():
    session, fetch = logging_in(), Fetch(retries=2, max_outage=600)

    assert all(session.on_interrupted("down", fetch, 0) > 0 for _ in range(2))
    with pytest.raises(LoginFailed, match="down"):
        session.on_interrupted("down", fetch, 0)


def test_in_mid_run_it_is_asked_for_until_max_outage(session):
    fetch = Fetch(retries=0, max_outage=600)
    refuse(session, is_alive=False)

    assert all(session.on_interrupted("down", fetch, at) > 0 for at in range(0, 600, 30))
    with pytest.raises(LoginFailed, match="down"):
        session.on_interrupted("down", fetch, 600)


def test_a_login_that_is_broken_off_starts_over_unless_it_has_failed():
    session = logging_in()
    session.on_broken_off()
    assert session.state is State.CLOSED

    session.on_idle()
    session.on_failed()
    session.on_broken_off()
    assert session.state is State.FAILED
