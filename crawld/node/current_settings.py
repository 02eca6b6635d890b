"""The settings in force."""

from crawld.model.settings import Settings


class CurrentSettings:
    """A reload replaces them whole, so a part that lives long asks each time it needs one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get(self) -> Settings:
        return self._settings

    def replace(self, settings: Settings) -> None:
        self._settings = settings
