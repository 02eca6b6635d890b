"""The kinds of destination. Reading the settings loads them, so none imports a slow library."""

from crawld.deliver.alert import Alert
from crawld.deliver.base import Destination
from crawld.deliver.opensearch import Index
from crawld.deliver.s3 import Bucket
from crawld.deliver.webhook import Webhook

DESTINATIONS: dict[str, type[Destination]] = {
    "alert": Alert,
    "http": Webhook,
    "opensearch": Index,
    "s3": Bucket,
}
