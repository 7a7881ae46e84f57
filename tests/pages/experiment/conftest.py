from contextlib import ExitStack

import pytest
from browser import CLOCK, chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def device(browser):
    """device(**options) is a browser profile with nothing stored, on the tests' clock."""
    with ExitStack() as stack:

        def device(**options):
            opened = stack.enter_context(browser.new_context(**options))
            opened.set_default_timeout(120_000)
            opened.add_init_script(CLOCK)
            return opened

        yield device


@pytest.fixture
def context(device):
    return device()
