"""`kind: s3`: copies files to a bucket, through boto3. It blocks, so it is for a real thread."""

import mimetypes
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from crawld.deliver.answers import Trouble

TIMEOUT = 60.0
PART_SIZE = 16 * 1024 * 1024

_CONFIG = Config(
    connect_timeout=TIMEOUT,
    read_timeout=TIMEOUT,
    retries={"mode": "standard", "total_max_attempts": 2},  # crawld's own back-off does the rest
    proxies={},  # like every other request, it takes none from the environment
    request_checksum_calculation="when_required",  # which other stores than Amazon's may lack
)
_TRANSFER = TransferConfig(
    multipart_threshold=PART_SIZE, multipart_chunksize=PART_SIZE, use_threads=False
)


class Bucket:
    """An object appears whole or not at all, and writing it again does no harm."""

    def __init__(
        self, url: str, endpoint: str | None, keys: tuple[str, str] | None, ca_file: str | None
    ) -> None:
        """Without `keys`, which are an access key and its secret, it looks as the AWS tools do."""
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        key, secret = keys or (None, None)
        try:
            self._client: Any = boto3.Session(key, secret).client(
                "s3", endpoint_url=endpoint, verify=ca_file if endpoint else None, config=_CONFIG
            )
        except (BotoCoreError, ValueError) as error:
            raise Trouble(str(error)) from None

    def upload(self, path: Path, name: str) -> None:
        """`name` is the object's, after the prefix."""
        kind, coding = mimetypes.guess_type(path.name)
        details = {"ContentType": kind if kind and not coding else "application/octet-stream"}
        try:
            self._client.upload_file(
                str(path), self._name, self._prefix + name, details, Config=_TRANSFER
            )
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise Trouble(str(error.__context__ or error)) from None
