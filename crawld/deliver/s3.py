"""`kind: s3`: copies each run's files to a bucket, through boto3, which blocks."""

import base64
import hashlib
import mimetypes
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from crawld.deliver.answers import TIMEOUT, RunGone, Trouble
from crawld.deliver.base import Destination, Place
from crawld.files.manifest import MANIFEST, is_intact
from crawld.model import values as v
from crawld.model.fetch_keys import Auth
from crawld.model.files import Manifest, run_folder
from crawld.model.keys import Scalar
from crawld.runtime.extras import lack_of

if TYPE_CHECKING:
    from crawld.deliver.access import Access

PART_SIZE = 16 * 1024 * 1024
MOST_PARTS = 10_000

# The memo says whether the folder with the run's number has another run. None: it does not.
_TAKEN = "taken"
_UNKNOWN = "unknown"  # the account may not look
_STARTED = "run-started-at"  # in each object's metadata


def _bucket_url(text: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]{3,255}(?:/.*)?", text, re.A):
        raise ValueError("is not a URL like s3://bucket/prefix; a server goes in endpoint")
    return text


class Bucket(Destination, frozen=True):
    """A step is a file. An object appears whole or not at all, and never replaces another run's."""

    url: Annotated[str, Scalar(_bucket_url)] = ""
    auth: Auth | None = None
    endpoint: v.Webhook | None = None
    region: v.Text | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.auth and self.auth.bearer:
            raise ValueError("give the access key as auth.user, and its secret as auth.password")
        if v.SECRET.search(f"{self.url} {self.endpoint}"):
            raise ValueError("secrets do not work in url or endpoint; use them in auth")
        if lack := lack_of("s3"):
            raise ValueError(lack)

    @property
    def host(self) -> str:
        return super().host if self.endpoint else "s3.amazonaws.com"

    @property
    def server(self) -> str | None:
        return self.endpoint

    @property
    def shown_url(self) -> str:
        return self.url

    def send_run(self, access: "Access", run: Manifest, folder: Path, place: Place) -> Place | None:
        return access.thread.call(self._send_file, access, run, folder, place)

    def _send_file(
        self, access: "Access", run: Manifest, folder: Path, place: Place
    ) -> Place | None:
        from botocore.exceptions import BotoCoreError, ClientError

        position, memo, _ = place
        is_last = position == len(run.files)
        path = folder / (MANIFEST if is_last else run.files[position].name)
        if not is_last and not is_intact(path, run.files[position].size):
            raise RunGone
        bucket, _, prefix = self.url.removeprefix("s3://").partition("/")
        prefix = f"{prefix.strip('/')}/{run_folder(run.job, run.run)}".lstrip("/")
        try:
            client = access.library_client = access.library_client or self._connect(access)
            if place == Place():
                memo = _look(client, bucket, f"{prefix}/", run)
            if memo == _TAKEN:
                prefix += "-" + re.sub("[-:]", "", run.started_at)
            where = {"Bucket": bucket, "Key": f"{prefix}/{path.relative_to(folder)}"}
            _upload(client, path, where, run, {"IfNoneMatch": "*"} if memo == _UNKNOWN else {})
        except (BotoCoreError, ClientError) as error:
            if memo == _UNKNOWN and re.search("PreconditionFailed|NotImplemented", str(error)):
                return Place(0, _TAKEN)
            raise Trouble(str(error)) from None
        return None if is_last else Place(position + 1, memo)

    def _connect(self, access: "Access") -> Any:
        """Without `auth`, it looks for credentials as the AWS tools do."""
        import boto3
        from botocore.config import Config

        config = Config(
            connect_timeout=TIMEOUT,
            read_timeout=TIMEOUT,
            retries={"mode": "standard", "total_max_attempts": 2},  # the worker does the rest
            proxies={},  # like every other request, it takes none from the environment
            request_checksum_calculation="when_required",  # not every store knows those; MD5 serves
        )
        given = (self.auth.user, self.auth.password) if self.auth else ()
        keys = [access.secrets.text(each or "") for each in given]
        region = self.region or os.environ.get("AWS_REGION") or None  # which boto3 does not read
        verify = access.ca_file if self.endpoint else None
        try:
            aws = boto3.Session(*keys, region_name=region)
            return aws.client("s3", endpoint_url=self.endpoint, verify=verify, config=config)
        except ValueError as error:
            raise Trouble(str(error)) from None


def _look(client: Any, bucket: str, prefix: str, run: Manifest) -> str | None:
    """Whether another run has the folder, as when a fresh data folder counts from 1 again."""
    found = []
    try:
        found = client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1).get("Contents", [])
        heads = [client.head_object(Bucket=bucket, Key=each["Key"]) for each in found]
    except client.exceptions.ClientError as error:
        if error.response["ResponseMetadata"]["HTTPStatusCode"] != 403:
            raise
        return _TAKEN if found else _UNKNOWN
    return None if all(run.started_at in head["Metadata"].values() for head in heads) else _TAKEN


def _upload(
    client: Any, path: Path, where: dict[str, str], run: Manifest, condition: dict[str, str]
) -> None:
    """Not by `upload_file`, which can send neither an MD5 nor a condition."""
    kind, coding = mimetypes.guess_type(path.name)
    kind = kind if kind and not coding else "application/octet-stream"
    details = {"ContentType": kind, "Metadata": {_STARTED: run.started_at}}
    size = path.stat().st_size
    if size <= PART_SIZE:
        client.put_object(**where, **details, **condition, **_with_checksum(path.read_bytes()))
        return
    where = where | {"UploadId": client.create_multipart_upload(**where, **details)["UploadId"]}
    parts = []
    try:
        with path.open("rb") as file:
            read = partial(file.read, max(PART_SIZE, size // MOST_PARTS + 1))
            for number, data in enumerate(iter(read, b""), 1):
                sent = client.upload_part(**where, PartNumber=number, **_with_checksum(data))
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        client.complete_multipart_upload(**where, **condition, MultipartUpload={"Parts": parts})
    except Exception:
        with suppress(Exception):  # the first error is the one to tell
            client.abort_multipart_upload(**where)
        raise


def _with_checksum(data: bytes) -> dict[str, Any]:
    """A bucket with Object Lock takes nothing without one."""
    digest = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": data, "ContentMD5": base64.b64encode(digest).decode()}
