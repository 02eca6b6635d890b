"""The settings in force."""

from crawld.config.profile_files import Profiles
from crawld.model.settings import Settings
from crawld.node.plugins import Plugins


class CurrentSettings:
    """A reload replaces them whole, so a part that lives long asks each time it needs one."""

    def __init__(self, settings: Settings) -> None:
        """Raises Invalid for a bad profile."""
        self._settings = settings
        self.profiles = Profiles(settings.profiles)
        self.plugins = Plugins(settings)

    def get(self) -> Settings:
        return self._settings

    def replace(self, settings: Settings) -> None:
        self._settings = settings
