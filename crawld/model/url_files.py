"""Files that are read only for the URLs in them.

They are SVG images, scripts, web app manifests, and the sitemaps and feeds that are given as seeds.
"""

import posixpath

from crawld.model.parsing import Parsed
from crawld.model.url import authority_of, folder_of, origin_of, target_of

_JSON_TYPES = ("application/manifest+json", "application/json")
_PACKED_TYPES = ("gzip", "gunzip", "octet-stream")  # how their names end


def may_be_url_file(url: str, media_type: str | None, is_seed: bool, wants_assets: bool) -> bool:
    if is_seed and (media_type or "").endswith(("xml", *_PACKED_TYPES)):
        return True
    return is_svg(media_type) or (wants_assets and may_be_manifest(url, media_type))


def is_svg(media_type: str | None) -> bool:
    return media_type == "image/svg+xml"


def is_script(media_type: str | None) -> bool:
    return (media_type or "").endswith(("javascript", "ecmascript"))


def may_be_manifest(url: str, media_type: str | None) -> bool:
    """Many servers know no type for the name that the standard suggests."""
    return media_type in _JSON_TYPES or url.partition("?")[0].endswith(".webmanifest")


def root_of(seed: str, sitemap: Parsed) -> str:
    """What stands for a seed in the scope, when the seed is a sitemap or a feed.

    Its own folder, such as `/feeds/`, says little, so this is the folder that holds its pages too.
    """
    if sitemap.sitemaps:  # its pages are not known yet
        return f"{origin_of(seed)}/"
    site = authority_of(seed)
    sites = {authority_of(url) for url in sitemap.links}
    if site not in sites and len(sites) == 1:  # it is served from elsewhere
        return _common_folder(sitemap.links)
    return _common_folder([seed, *(url for url in sitemap.links if authority_of(url) == site)])


def _common_folder(urls: list[str]) -> str:
    """Of URLs on one site, whatever their schemes. It ends before any empty segment."""
    folders = {target_of(folder_of(url)).partition("//")[0] or "/" for url in urls}
    shared = posixpath.commonpath(list(folders))
    return f"{origin_of(urls[0])}{shared.rstrip('/')}/"
